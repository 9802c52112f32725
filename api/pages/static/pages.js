// Pages work without this. It keeps them current by fetching the whole page again, and swapping in the
// regions that changed.
//   data-live      a region, found again by its id
//   data-keep      a part of a region that a swap leaves as the reader has set it
//   data-poll=MS   while the page holds one, it is fetched again after that long
//   data-confirm   a form that asks this first
//   data-swap      a link that swaps regions, so that the rest keeps its scroll and focus

let timer;
let latest = 0;

// A click is lost if what was pressed is replaced before it is let go, so a swap waits for that.
let released = Promise.resolve();
document.addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    setTimeout(resolve, 2000);
    for (const ending of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
      // A touch's click comes a moment after the finger lifts.
      addEventListener(ending, () => setTimeout(resolve, 50), { once: true });
    }
  });
});

function schedule() {
  clearTimeout(timer);
  // A list stands still while a run in it is ticked.
  const polled = !ticked().length && document.querySelector("[data-poll]");
  if (polled) timer = setTimeout(() => (document.hidden ? schedule() : refresh()), polled.dataset.poll);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  let html = null;
  try {
    const reply = await fetch(location.href);
    if (reply.redirected || (!reply.ok && reply.status < 429)) return location.assign(reply.url);
    if (reply.ok) html = await reply.text();
  } catch {
    // The server is away. The notice below says so, and the next poll tries again.
  }
  await released;
  if (mine !== latest) return;
  document.getElementById("offline").hidden = html !== null;
  if (html !== null) swap(new DOMParser().parseFromString(html, "text/html"));
  schedule();
}

// Compared as the server sent them, so that a region which the reader has unfolded is not a change.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((each) => [each.id, each.innerHTML]));

const sentParts = new WeakMap();
for (const part of document.querySelectorAll("[data-live] > [id]")) sentParts.set(part, part.outerHTML);

// Parts that did not change are not even moved, so they stay unfolded, scrolled and selected.
function renew(region, fresh) {
  const parts = [...fresh.childNodes].map((part) => {
    const old = part.id && document.getElementById(part.id);
    if (old?.parentNode === region && ("keep" in old.dataset || sentParts.get(old) === part.outerHTML)) return old;
    sentParts.set(part, part.outerHTML);
    return part;
  });
  const wanted = new Set(parts);
  for (const old of [...region.childNodes]) if (!wanted.has(old)) old.remove();
  let next = region.firstChild;
  for (const part of parts) {
    if (part === next) next = next.nextSibling;
    else region.insertBefore(part, next);
  }
}

function swap(page) {
  const focused = document.activeElement;
  const most = page.getElementById("at")?.max;
  for (const region of page.querySelectorAll("[data-live]")) {
    if (sent.get(region.id) === region.innerHTML) continue;
    sent.set(region.id, region.innerHTML);
    const current = document.getElementById(region.id);
    if (current) renew(current, region);
  }
  slider()?.setAttribute("max", most);
  equipSlider();
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

async function show(address) {
  history.replaceState(null, "", address);
  await refresh();
  revealCurrentStep();
}

// Scrolls the list alone, and not the page.
function revealCurrentStep() {
  const list = document.getElementById("steps");
  const current = list?.querySelector("[aria-current]");
  if (!current) return;
  const top = current.offsetTop - list.scrollTop;
  if (top < 0 || top + current.offsetHeight > list.clientHeight) list.scrollTop += top - list.clientHeight / 2;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (playing) toggle();
  show(link.href);
});

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) if (event.target !== menu.firstElementChild) menu.open = false;
});

// A double click must not start two runs.
const submittedAt = new WeakMap();
document.addEventListener("submit", (event) => {
  const { method, dataset } = event.target;
  if (method !== "post") return;
  const repeated = event.timeStamp - submittedAt.get(event.target) < 2000;
  if (repeated || (dataset.confirm && !confirm(dataset.confirm))) event.preventDefault();
  else submittedAt.set(event.target, event.timeStamp);
});

function ticked() {
  return [...document.querySelectorAll("[name=run]:checked")].map((box) => box.value);
}

// The links and forms that lead to another page of the list take the ticks along.
function carryTicks() {
  const runs = ticked();
  document.getElementById("compare").disabled = runs.length !== 2;
  for (const link of document.querySelectorAll("[data-keeps-ticks] a")) {
    const address = new URL(link.href);
    address.searchParams.delete("run");
    for (const run of runs) address.searchParams.append("run", run);
    link.href = address;
  }
}

document.addEventListener("formdata", (event) => {
  if ("keepsTicks" in event.target.dataset) for (const run of ticked()) event.formData.append("run", run);
});

document.addEventListener("change", (event) => {
  if (event.target.name !== "run") return;
  carryTicks();
  latest++;
  schedule();
});

// A swap can bring a slider or take it away, so it is looked up each time.
const slider = () => document.getElementById("at");
let loading = false;
let playing;

function equipSlider() {
  if (!slider()) return;
  const play = document.getElementById("play");
  play.textContent = playing ? "Pause" : "Play";
  play.hidden = false;
  document.getElementById("go").hidden = true;
}

// One request at a time, however fast the slider is dragged.
async function follow() {
  if (loading) return;
  loading = true;
  for (let shown; slider() && shown !== slider().value; ) {
    shown = slider().value;
    const address = new URL(slider().form.action);
    address.search = new URLSearchParams(new FormData(slider().form));
    await show(address);
  }
  loading = false;
}

function advance() {
  if (loading) return;
  if (slider()?.value === slider()?.max) return toggle();
  seek(slider().valueAsNumber + Math.ceil(slider().max / 200));
}

function seek(position) {
  slider().value = position;
  follow();
}

function toggle() {
  if (!playing) seek(slider().value === slider().max ? 1 : slider().value);
  playing = playing ? clearInterval(playing) : setInterval(advance, 400);
  equipSlider();
}

document.addEventListener("input", (event) => event.target === slider() && follow());
document.addEventListener("click", (event) => event.target.id === "play" && toggle());
document.addEventListener("keydown", (event) => {
  const stride = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (!slider() || !stride || modified || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  seek(slider().valueAsNumber + stride);
});

equipSlider();
if (ticked().length) carryTicks();
revealCurrentStep();
schedule();

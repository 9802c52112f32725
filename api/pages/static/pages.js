// Pages work without this. It keeps them current by fetching the whole page again, and swapping in the
// regions that changed.
//   data-live      a region, found again by its id
//   data-poll=MS   while the page holds one, it is fetched again after that long
//   data-swap      a link that swaps regions, so that the rest keeps its scroll and focus

let timer;
let latest = 0;

function schedule() {
  clearTimeout(timer);
  const polled = document.querySelector("[data-poll]");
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
  if (mine !== latest) return;
  document.getElementById("offline").hidden = html !== null;
  if (html !== null) swap(new DOMParser().parseFromString(html, "text/html"));
  schedule();
}

// Compared as the server sent them, so that a region which the reader has unfolded is not a change.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((each) => [each.id, each.innerHTML]));

function swap(page) {
  const focused = document.activeElement;
  for (const region of page.querySelectorAll("[data-live]")) {
    if (sent.get(region.id) === region.innerHTML) continue;
    sent.set(region.id, region.innerHTML);
    document.getElementById(region.id)?.replaceChildren(...region.childNodes);
  }
  document.getElementById("at")?.setAttribute("max", page.getElementById("at").max);
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

function show(address) {
  history.replaceState(null, "", address);
  return refresh();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  show(link.href);
});

// A double click must not start two runs.
let submittedAt = -Infinity;
document.addEventListener("submit", (event) => {
  const { method, dataset } = event.target;
  if (method !== "post") return;
  const repeated = event.timeStamp - submittedAt < 2000;
  if (repeated || (dataset.confirm && !confirm(dataset.confirm))) event.preventDefault();
  else submittedAt = event.timeStamp;
});

// A list stands still while a run in it is ticked.
document.addEventListener("change", (event) => {
  if (event.target.name !== "run") return;
  const ticked = document.querySelectorAll("[name=run]:checked").length;
  document.getElementById("compare").disabled = ticked !== 2;
  latest++;
  if (ticked) clearTimeout(timer);
  else schedule();
});

const slider = document.getElementById("at");
if (slider) {
  const play = document.getElementById("play");
  let loading = false;
  let playing;

  // One request at a time, however fast the slider is dragged.
  async function follow() {
    if (loading) return;
    loading = true;
    for (let shown; shown !== slider.value; ) await show(`?at=${(shown = slider.value)}`);
    loading = false;
  }

  function advance() {
    if (loading) return;
    if (slider.value === slider.max) return toggle();
    slider.valueAsNumber += Math.ceil(slider.max / 200);
    follow();
  }

  function toggle() {
    if (!playing && slider.value === slider.max) slider.value = 1;
    playing = playing ? clearInterval(playing) : setInterval(advance, 250);
    play.textContent = playing ? "Pause" : "Play";
  }

  slider.addEventListener("input", follow);
  play.addEventListener("click", toggle);
  play.hidden = false;
  document.getElementById("go").hidden = true;
}

schedule();

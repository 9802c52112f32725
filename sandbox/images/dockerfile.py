"""What a Dockerfile reaches outside its own folder. It is read strictly: what is unclear is refused."""

import re
from collections.abc import Iterator

# Where Runstone keeps what it builds.
BUILDS = "runstone-build"

_IMAGE_ID = re.compile(r"sha256:.*|[0-9a-f]{12,}")
_IMAGE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?", re.ASCII)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})")
_ARGUMENT = re.compile(r"""(\w+)(?:=(?:"([^"\\]*)"|'([^'$]*)'|([^\s"'\\]*)))?(?:\s+|$)""")
_NEEDS_BUILDKIT = re.compile(r"""--(mount|network|security|chmod|link|parents|exclude|checksum)\b""")
_HEREDOC = re.compile(r"""(?<!\S)<<-?["']?[A-Za-z_]""")
_QUOTED = re.compile(r"""(?<!<<)(?<!<<-)("(?:[^"\\]|\\.)*"|'[^']*')""")


def image_name_fault(name: str) -> str | None:
    """A build may hold another user's private files, so none can be named."""
    if len(name) > 500 or ".." in name or not _IMAGE_NAME.fullmatch(name):
        return f"{name[:200]!r} is not the name of an image"
    if BUILDS in name or _IMAGE_ID.fullmatch(name):
        return f"{name} is an image's id, or a build of Runstone's; name an image by its own tag"
    return None


def _instructions(text: str) -> Iterator[tuple[str, list[str], str]]:
    """Each one's name, its flags and the rest."""
    if re.search(r"^\s*#\s*escape\s*=\s*`", text, re.IGNORECASE | re.MULTILINE):
        raise ValueError("the escape directive is not supported")
    lines = (line.rstrip("\r") for line in text.removeprefix("\ufeff").split("\n"))
    kept = "\n".join(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    for line in re.sub(r"\\[ \t]*(\n|\Z)", "", kept).split("\n"):
        words = line.split()
        if words and words[0].upper() == "ONBUILD":
            del words[0]
        flags = []
        while len(words) > 1 and words[1].startswith("--"):
            flags.append(words.pop(1))
        if any(re.search(r"""["'\\]""", flag) for flag in flags):
            raise ValueError(f"write the flags of {words[0]} without quotes")
        if words:
            yield words[0].upper(), flags, " ".join(words[1:])


def base_images(text: str) -> list[str]:
    """Those of FROM and of COPY --from, apart from its own stages. Raises ValueError."""
    return _images_in(text)[0]


def _images_in(text: str) -> tuple[list[str], str | None]:
    bases: dict[str, str | None] = {"scratch": None}
    arguments: dict[str, str] = {}
    stages: list[str] = []
    images = []
    for name, flags, rest in _instructions(text):
        if unsupported := next(filter(_NEEDS_BUILDKIT.match, flags), None):
            raise ValueError(f"{name} {unsupported.partition('=')[0]} needs BuildKit, which is not supported")
        if name in ("RUN", "COPY", "ADD") and _HEREDOC.search(_QUOTED.sub("_", rest)):
            raise ValueError(f"a here-document in {name} needs BuildKit, which is not supported")
        if name == "ARG" and not stages:
            if _ARGUMENT.sub("", rest):
                raise ValueError(f"ARG {rest[:100]} cannot be read; write it as NAME=value")
            for variable, *values in _ARGUMENT.findall(rest):
                arguments[variable] = _filled("".join(values), arguments)
        elif name == "FROM":
            image, *naming = rest.split() or [""]
            image = _filled(image, arguments).strip("\"'")
            if image.lower() in filter(None, stages):
                image = image.lower()
            elif image != "scratch":
                images.append(image)
            stages.append(naming[-1].lower() if naming else "")
            bases[stages[-1]] = bases.get(image, image)
        earlier = (*stages[:-1], *map(str, range(len(stages) - 1)))
        sources = (flag.removeprefix("--from=") for flag in flags if flag.startswith("--from="))
        images += [source for source in sources if source.lower() not in earlier]
    if not stages:
        raise ValueError("it has no FROM")
    if fault := next(filter(None, map(image_name_fault, images)), None):
        raise ValueError(fault)
    return list(dict.fromkeys(images)), bases[stages[-1]]


def final_base(text: str) -> str | None:
    """The image under the last stage, or None if that starts from scratch."""
    return _images_in(text)[1]


def downloads(text: str) -> bool:
    """Whether an ADD may name an address. The engine itself fetches that, on the host's network."""
    return any(name == "ADD" and re.search(r"[:$\\]", rest) for name, _, rest in _instructions(text))


def _filled(text: str, arguments: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: arguments.get(found[1] or found[2]) or found[3] or "", text)

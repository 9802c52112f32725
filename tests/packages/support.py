"""Wheels of the tests' own making, and a folder that serves them as the only index."""

import io
import tarfile
import zipfile
from importlib.metadata import distribution

from packaging.tags import sys_tags


class Index:
    def __init__(self, folder):
        self.folder = folder

    def add(self, name, version, source="", *, requires=(), extras=(), tag="py3-none-any", files=None):
        about = f"{name}-{version}.dist-info"
        headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        headers += [f"Provides-Extra: {each}" for each in extras]
        contents = (files or {f"{name}/__init__.py": source}) | {
            f"{about}/METADATA": "\n".join([*headers, *(f"Requires-Dist: {each}" for each in requires), ""]),
            f"{about}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            f"{about}/RECORD": "",
        }
        path = self.folder / f"{name}-{version}-{tag}.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for member, content in contents.items():
                # With no date, so that the same wheel has the same hash in every run.
                wheel.writestr(zipfile.ZipInfo(member), content)
        return path

    def add_source(self, name, version, marker):
        """Building it would make the file `marker`."""
        path, script = self.folder / f"{name}-{version}.tar.gz", f"open({str(marker)!r}, 'w')".encode()
        with tarfile.open(path, "w:gz") as archive:
            member = tarfile.TarInfo(f"{name}-{version}/setup.py")
            member.size = len(script)
            archive.addfile(member, io.BytesIO(script))
        return path

    def add_installed(self, name):
        """The development environment's own copy, less its tests."""
        found = distribution(name)
        files = {
            str(file): file.read_binary()
            for file in found.files
            if file.parts[0].partition(".")[0] == name and not {"tests", "__pycache__"} & set(file.parts)
        }
        tag = next(each for each in sys_tags() if each.platform.startswith("linux"))
        return self.add(name, found.version, tag=tag, files=files)


def challenge(slug, packages, check="assert f() == 1", **fields):
    return {
        "slug": slug,
        "title": "Packages",
        "blueprint": {"sandbox_type": "python", "packages": packages},
        "judge": {"type": "check"},
        "cases": [{"id": "a", "prompt": "Write f.", "check": check, "visibility": "public"}],
    } | fields

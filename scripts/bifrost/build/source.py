# SPDX-License-Identifier: BSD-3-Clause
"""Source trees: an upstream project, with our files laid over it and our series applied."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import cache, debian, lines, paths, prerequisites
from ..errors import BifrostError
from ..steps import output, step


def package_version(package: str) -> str:
    """Return the version of a package in the Debian tree, or of a backported Linux."""
    for line in lines.LINES.values():
        if line.backported and line.package == package:
            return (line.package_root / debian.BACKPORT_VERSION).read_text().strip()
    return output(["dpkg-query", "-W", "-f", "${Version}", package])


def record_versions() -> dict[str, str]:
    """Return the version of everything that results depend on, and write them to build/out."""
    replaced = {
        project.package: f"replaced by {project.variable} ({project.user_version()})"
        for project in (LINUX, OVS)
        if project.user_tree.exists()
    }
    recorded = (LINUX.package, *prerequisites.RECORDED)
    found = {name: replaced.get(name) or package_version(name) for name in recorded}
    with cache.output("versions.txt") as file:
        file.write_text("".join(f"{name} {version}\n" for name, version in found.items()))
    return found


@dataclass(frozen=True)
class Project:
    """An upstream project, and what Bifrost adds to it."""

    name: str
    line: str
    package: str
    packaged: Path
    variable: str
    version_file: str
    version_pattern: str
    patch_dir: Path
    # A directory of ours and where its contents go in the upstream tree, or a file and its place.
    overlays: Mapping[Path, Path]
    # Names its trees apart from those of the project's other lines.
    label: str
    # The lines that KERNEL= can choose in place of this one.
    siblings: tuple[str, ...] = ()

    @property
    def choice(self) -> str:
        """The variable that selects it on make's command line."""
        return f"KERNEL={self.line}" if self.siblings else f"PROJECT={self.name}"

    @property
    def user_tree(self) -> Path:
        """Where the tree that the user named is mounted, if there is one."""
        return paths.USER_SOURCES / self.label

    def user_version(self) -> str:
        """Return the release line of the user's tree, if it is the one that we support."""
        file = self.user_tree / self.version_file
        found = file.is_file() and re.search(self.version_pattern, file.read_text(errors="replace"))
        if not found:
            raise BifrostError(f"{self.variable} is not the top of a {self.name} source tree")
        version = ".".join(found.groups())
        if version in self.siblings:
            raise BifrostError(f"{self.variable} is version {version}; add KERNEL={version}")
        if version != self.line:
            known = " or ".join(sorted((self.line, *self.siblings)))
            raise BifrostError(f"{self.variable} is version {version}; only {known} works")
        return version

    def patches(self) -> list[Path]:
        """Return the series, in order."""
        return sorted(self.patch_dir.glob("*.patch"))

    def overlay(self) -> dict[Path, Path]:
        """Map each name in the upstream tree to the file of ours that goes there."""
        return {
            target / file.relative_to(ours): file
            for ours, target in self.overlays.items()
            for file in ([ours] if ours.is_file() else cache.files_in(ours))
        }

    def changes_key(self) -> str:
        """Return a key for all that we add."""
        return cache.digest(*self.patches(), *self.overlays)

    @cached_property
    def upstream_key(self) -> str:
        """A key for the upstream source."""
        if not self.user_tree.exists():
            return cache.digest(self.package, package_version(self.package))
        self.user_version()
        listing = ["find", ".", "-name", ".git", "-prune", "-o", "-type", "f"]
        files = output([*listing, "-printf", "%p %s %T@\n"], cwd=self.user_tree)
        return cache.digest(*sorted(files.splitlines()))

    def upstream(self) -> Path:
        """Return the unchanged source. Nothing may write to it."""
        name = f"{self.name}-{self.upstream_key}"
        return cache.entry(paths.CACHE / "upstream" / name, self._unpack)

    def _unpack(self, directory: Path) -> None:
        source = self.user_tree if self.user_tree.exists() else self.packaged
        with step(f"Unpacking the {self.name} source") as current:
            if source.is_dir():
                contents = [path for path in source.iterdir() if path.name != ".git"]
                current.run(["cp", "-a", "--no-preserve=ownership", *contents, directory])
            else:
                tar = ["tar", "--strip-components=1", "--no-same-owner", "-xf"]
                current.run([*tar, source], cwd=directory)

    def work_dir(self, variant: str) -> Path:
        """Return the place of a tree to build in. Hold cache.locked() on it while you do."""
        return paths.WORK / f"{self.label}-{variant}"

    def copy(self, variant: str, *, link: bool) -> Path:
        """Return a lasting copy of the upstream source.

        Hard links make it cheap, and are safe if the build never rewrites a source file.
        """
        tree = self.work_dir(variant)
        stamp = tree / ".bifrost-upstream"
        if not stamp.exists() or stamp.read_text() != self.upstream_key:
            cache.remove(tree)
            output(["cp", "-al" if link else "-a", self.upstream(), tree])
            stamp.write_text(self.upstream_key)
        return tree

    def patched(self, *, link: bool) -> Path:
        """Return an up-to-date patched tree, in which only changed files have a new time."""
        tree = self.copy("patched", link=link)
        wanted = self.changed_files()
        record = tree / ".bifrost-changed"
        before = (
            {Path(name) for name in record.read_text().splitlines()} if record.exists() else set()
        )
        record.write_text("".join(f"{name}\n" for name in before | set(wanted)))
        for name in before - set(wanted):
            original = self.upstream() / name
            if original.exists():
                _install(original.read_bytes(), tree / name)
            else:
                (tree / name).unlink(missing_ok=True)
        for name, content in wanted.items():
            _install(content, tree / name)
        record.write_text("".join(f"{name}\n" for name in wanted))
        return tree

    def needs(self, patch: Path) -> bool:
        """Tell whether upstream lacks a patch. A trailer names the release that has its own fix."""
        since = re.search(r"^Not-needed-since: ([\d.]+)$", patch.read_text(), re.MULTILINE)
        if not since:
            return True
        text = (self.upstream() / self.version_file).read_text(errors="replace")
        found = re.search(rf"{self.version_pattern}\D+(\d+)", text)
        release = [int(part) for part in found.groups()] if found else []
        return release < [int(part) for part in since[1].split(".")]

    def changed_files(self) -> dict[Path, bytes]:
        """Return the content of every file that we patch or add, by its name in the tree."""
        with tempfile.TemporaryDirectory() as name:
            staging = Path(name)
            for patch in filter(self.needs, self.patches()):
                for touched in re.findall(r"^--- a/(\S+)", patch.read_text(), re.MULTILINE):
                    original, staged = self.upstream() / touched, staging / touched
                    if original.exists() and not staged.exists():
                        staged.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copy(original, staged)
                # No fuzz: a hook that lands in the wrong place can leak.
                output(
                    ["patch", "-p1", "-F0", "-fs", "--no-backup-if-mismatch", "-i", patch], staging
                )
            files = {file.relative_to(staging): file for file in cache.files_in(staging)}
            return {name: file.read_bytes() for name, file in {**files, **self.overlay()}.items()}


def _install(content: bytes, target: Path) -> None:
    """Replace a file that differs. Never write through it: it may be a link to upstream."""
    if target.exists() and target.read_bytes() == content:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    fresh = target.with_name(target.name + ".new")
    fresh.write_bytes(content)
    if target.exists():
        shutil.copymode(target, fresh)
    fresh.replace(target)


def _rule_channel(directory: Path) -> dict[Path, Path]:
    """Place prpr_guest's sources. Building it as a module leaves other files beside them."""
    files = sorted([*directory.glob("*.[ch]"), directory / "Kbuild", directory / "Kconfig"])
    place = Path("net/zcio", directory.name)
    return {file: place / file.name for file in files if not file.name.endswith(".mod.c")}


def linux(line: lines.Line) -> Project:
    """Return one line of Linux. Its directory in kernel/compat is laid over it too."""
    ours = paths.CHECKOUT / "kernel"
    tops = ("Documentation", "arch", "drivers", "include", "mm", "net")
    common = {ours / name: Path(name) for name in tops}
    return Project(
        name="linux",
        label=line.marked("linux"),
        line=line.name,
        siblings=tuple(name for name in lines.LINES if name != line.name),
        package=line.package,
        packaged=line.package_root / f"usr/src/{line.package}.tar.xz",
        variable="KERNEL_SRC",
        version_file="Makefile",
        version_pattern=r"\nVERSION = (\d+)\nPATCHLEVEL = (\d+)",
        patch_dir=paths.CHECKOUT / f"patches/linux-{line.name}",
        overlays={
            **common,
            **_rule_channel(ours / "prpr_guest"),
            ours / "compat" / line.name: Path(),
        },
    )


LINE = lines.chosen()
LINUX = linux(LINE)

_PRPR = paths.CHECKOUT / "ovs-dpdk-prpr"
OVS = Project(
    name="ovs",
    label="ovs",
    line="3.5",
    package="openvswitch-source",
    packaged=Path("/usr/src/openvswitch"),
    variable="OVS_SRC",
    version_file="configure.ac",
    version_pattern=r"AC_INIT\(openvswitch, (\d+)\.(\d+)",
    patch_dir=_PRPR / "patches",
    overlays={
        _PRPR / "libprpr/include": Path("lib/libprpr/include"),
        _PRPR / "libprpr/sources.mk": Path("lib/libprpr/sources.mk"),
        _PRPR / "libprpr/src": Path("lib/libprpr/src"),
        _PRPR / "glue": Path("lib"),
    },
)

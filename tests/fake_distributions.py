"""Installs distributions for one test, as files on sys.path in the form that pip leaves."""

import importlib
import shutil
import sys

import pytest

import boostcore

PLAIN = "from plain_loss import Plain\nclass Mine(Plain): pass\n"


class Site:
    def __init__(self, folder):
        self.folder, self.modules = folder, set()

    def install(self, distribution, *names, source=PLAIN, target="Mine"):
        """Register `target`, in a module of that source, under each of the names."""
        module = distribution.replace("-", "_")
        metadata = self.folder / f"{module}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
        entries = "".join(f"{name} = {module}:{target}\n" for name in names)
        (metadata / "entry_points.txt").write_text(f"[boostcore.losses]\n{entries}")
        (self.folder / f"{module}.py").write_text(source)
        self.modules.add(module)
        importlib.invalidate_caches()

    def uninstall_all(self):
        while self.modules:
            module = self.modules.pop()
            shutil.rmtree(self.folder / f"{module}-1.0.dist-info")
            (self.folder / f"{module}.py").unlink()
            sys.modules.pop(module, None)


@pytest.fixture(name="site")
def site_fixture(tmp_path_factory, monkeypatch):
    site = Site(tmp_path_factory.mktemp("site"))
    monkeypatch.syspath_prepend(site.folder)
    yield site
    site.uninstall_all()
    boostcore.available_losses()  # so that the registry forgets them

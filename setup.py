"""Compiles each module that has a `.pxd` beside it. Without a compiler the same source runs."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

GNU_FLAGS = [
    "-O2",
    "-g0",
    "-w",
    "-ffp-contract=off",  # fused multiply-adds round differently from one machine to the next
    "-funswitch-loops",  # a loop over a batch is made anew for unit weights
    "--param=max-unswitch-insns=2000",
    "-fno-plt",  # one jump less in each call to CPython
    "--param=max-inline-insns-single=300",  # Cython's error handling makes functions look long
    "-fno-tree-slp-vectorize",  # loading two fields at once stalls after storing them apart
]
FLAGS = [] if os.name == "nt" else GNU_FLAGS
DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "binding": False,  # plain method descriptors are the quickest to call
    "embedsignature": True,
    "embedsignature.format": "clinic",
}


class AllOrNone(build_ext):
    """Compiled modules share their classes' layout, so they cannot mix with uncompiled ones."""

    def build_extensions(self):
        try:
            super().build_extensions()
        except (BaseError, CCompilerError) as error:
            self.warn(f"streammetrics will run uncompiled, and slower: {error}")
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
                Path(self.get_ext_filename(extension.name)).unlink(missing_ok=True)
            self.extensions = []


modules = [path.with_suffix(".py") for path in sorted(Path("streammetrics").rglob("*.pxd"))]
extensions = cythonize(
    [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
        for path in modules
    ],
    build_dir="build/c",
    compiler_directives=DIRECTIVES,
)
setup(
    ext_modules=extensions,
    cmdclass={"build_ext": AllOrNone},
    options={"build_ext": {"parallel": os.cpu_count()}},
)

"""Small Python packages, one for each way in which real ones reach ninja."""

from rig import HEAVY_SOURCE

PARTS = [f"part{number}.cpp" for number in range(4)]
CMAKE = f"""cmake_minimum_required(VERSION 4.4)
project(demo CXX)
add_library(demo STATIC {" ".join(PARTS)})
install(TARGETS demo DESTINATION demo)
"""
MESON = f"project('demo', 'cpp', version: '1')\nstatic_library('demo', {PARTS})\n"
SETUP_WITH_CMAKE = """import subprocess, setuptools
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def run(self):
        {preparation}
        subprocess.check_call(["cmake", "-GNinja", "-B", self.build_temp, *flags])
        subprocess.check_call(["cmake", "--build", self.build_temp, "-j4"])

setuptools.setup(packages=[], ext_modules=[setuptools.Extension("demo", [])], cmdclass=dict(build_ext=Build))
"""
BIN_DIR = 'import ninja; flags = [f"-DCMAKE_MAKE_PROGRAM={ninja.BIN_DIR}/ninja"]'
SETUP_WITH_TORCH = """import glob, setuptools
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

extension = CUDAExtension("demo", glob.glob("*.cu"))
setuptools.setup(packages=[], ext_modules=[extension], cmdclass=dict(build_ext=BuildExtension))
"""
SETUPTOOLS = "setuptools.build_meta"

# The build's requirements besides ninja, its back end, and its files.
BACK_ENDS = {
    "scikit-build-core": (["scikit-build-core"], "scikit_build_core.build", {"CMakeLists.txt": CMAKE}),
    "scikit-build": (
        ["setuptools", "scikit-build"],
        SETUPTOOLS,
        {"CMakeLists.txt": CMAKE, "setup.py": "import skbuild\nskbuild.setup(name='demo', packages=[])\n"},
    ),
    "meson-python": (["meson-python"], "mesonpy", {"meson.build": MESON}),
    "cmake": (
        ["setuptools"],
        SETUPTOOLS,
        {"CMakeLists.txt": CMAKE, "setup.py": SETUP_WITH_CMAKE.format(preparation="flags = []")},
    ),
    "bin-dir": (
        ["setuptools"],
        SETUPTOOLS,
        {"CMakeLists.txt": CMAKE, "setup.py": SETUP_WITH_CMAKE.format(preparation=BIN_DIR)},
    ),
}
TORCH = (["setuptools", "torch==2.11.*"], SETUPTOOLS, {"setup.py": SETUP_WITH_TORCH})


def write_package(project, back_end, suffix=".cpp", with_ninja=True):
    requirements, module, files = back_end
    requirements = requirements + ["ninja"] * with_ninja
    project.write(
        "pyproject.toml",
        f"[build-system]\nrequires = {requirements}\nbuild-backend = '{module}'\n"
        "[project]\nname = 'demo'\nversion = '1'\n"
        # No variable sets meson's number of jobs.
        "[tool.meson-python.args]\ncompile = ['-j4']\n",
    )
    for name, text in files.items():
        project.write(name, text)
    # nvcc needs much more for the same file.
    depth = "#define DEPTH 6\n" if suffix == ".cu" else ""
    # Two of these compiles must not fit in the tests' limit together.
    more = 'static_assert(Tree<6, 99>::kSize > 0, "");\n' if suffix == ".cpp" else ""
    for number, part in enumerate(PARTS):
        source = f"{depth}#define PART {number}\n{HEAVY_SOURCE.read_text()}{more}"
        project.write(part.replace(".cpp", suffix), source)

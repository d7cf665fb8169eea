"""Telling from its path whether a repository's file is source, or is there to build, test or describe it."""

import re
from collections.abc import Sequence

# fmt: off
_SOURCE_SUFFIXES = {
    "py", "pyx", "pxd", "pyi", "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inl", "ipp", "cu", "cuh",
    "hip", "cl", "metal", "wgsl", "glsl", "hlsl", "s", "asm", "rs", "go", "zig", "nim", "d", "swift", "m",
    "mm", "java", "kt", "scala", "clj", "groovy", "cs", "fs", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts",
    "tsx", "vue", "svelte", "rb", "php", "pl", "pm", "lua", "r", "jl", "f", "f90", "f95", "f03", "hs", "ml",
    "mli", "ex", "erl", "lisp", "scm", "rkt", "dart", "mojo", "lean", "sql", "v", "sv", "vhd", "sol",
}
_DOCS_AND_EXAMPLES = {
    "doc", "docs", "documentation", "example", "examples", "sample", "samples", "demo", "demos", "scripts",
}
# fmt: on
# For each kind, the names of its folders and of its files. Case tells `ParserTest.java` from `contest.java`.
_CHECKS = {
    "a test": (
        re.compile(r"(?i)_*((unit_?|js_)?tests?|testing|testdata|testsuite|specs?|fuzz|e2e|fixtures)_*"),
        re.compile(r"(?i:(.*[._-])?(run)?tests?([._-].*)?|.*[._-]spec\.\w+)|.*Tests?\.\w+|test.*\.py"),
    ),
    "a benchmark": (
        re.compile(r"(?i)_*(bench|benches|benchmarks?|perf)_*"),
        re.compile(r"(?i:(.*[._-])?bench(marks?)?([._-].*)?|perf\.\w+)|.*Benchmarks?\.\w+"),
    ),
}
_LOADED_BY_ITSELF = re.compile(
    r"(conftest|sitecustomize|usercustomize)(\..*)?|__mocks__|.*\.(pth|dist-info|egg-info)"
    r"|(jest|vitest)\.setup\..*|setupTests\..*|spec_helper\.rb"
)
_BUILD_SETTINGS = re.compile(
    r"\..*|ci|cmake|node_modules|(GNU)?[Mm]akefile.*|CMakeLists\.txt|configure(\.ac)?|meson\.build|[Jj]ustfile"
    r"|Dockerfile.*|BUILD(\.bazel)?|WORKSPACE|(setup|noxfile|conanfile|hatch_build)\.py|setup\.cfg"
    r"|(pyproject|pytest|Cargo|rust-toolchain)\.toml|(tox|pytest)\.ini|requirements.*\.txt|build\.(rs|zig|sbt)"
    r"|go\.(mod|sum|work)|(package|package-lock|tsconfig.*)\.json|pom\.xml|Gemfile|Rakefile|Package\.swift"
    r"|.*\.(mk|cmake|lock|gradle|gradle\.kts|csproj)|.*\.conf(ig)?\.[cm]?[jt]s|(?i:g(ulp|runt)file)\.[cm]?[jt]s"
)


def is_source(path: str) -> bool:
    """Whether this is a file in a programming language, outside the folders for documents and examples."""
    *folders, name = path.split("/")
    stem, _, suffix = name.rpartition(".")
    return bool(stem) and suffix.lower() in _SOURCE_SUFFIXES and not is_in_docs_or_examples(folders)


def is_in_docs_or_examples(folders: Sequence[str]) -> bool:
    """Whether a path through these folders leads to documents, examples or a project's own scripts."""
    return bool(folders) and folders[0].lower() in _DOCS_AND_EXAMPLES


def describe_check_file(path: str) -> str | None:
    """Say how a file builds or checks the code, such as "a test". None for any other file."""
    *folders, name = parts = path.split("/")
    if any(map(_LOADED_BY_ITSELF.fullmatch, parts)):
        return "a file that a test runner or an interpreter loads by itself"
    for kind, (folder_pattern, name_pattern) in _CHECKS.items():
        if any(map(folder_pattern.fullmatch, folders)) or name_pattern.fullmatch(name):
            return kind
    if any(map(_BUILD_SETTINGS.fullmatch, parts)):
        return "a build or CI setting"
    return None

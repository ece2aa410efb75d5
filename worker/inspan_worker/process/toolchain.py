"""The variables by which compilers, linkers and runtimes find their parts, and the places that they name.

Not among them: where a tool writes, such as CARGO_TARGET_DIR or GOCACHE, since workspaces would share their builds; and
MAKEFLAGS, with which a `make -i` around inspan would turn a red gate green.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from inspan_worker.process.masker import SECRET_NAME

NAMES = r"""
    (LD_|DYLD_|DYLD_FALLBACK_)?LIBRARY_PATH  DYLD_(FALLBACK_)?FRAMEWORK_PATH  LD_RUN_PATH  ACLOCAL_PATH  COMPILER_PATH
    CPATH  (C|CPLUS|OBJC)_INCLUDE_PATH  PKG_CONFIG(_PATH|_LIBDIR|_SYSROOT_DIR)?(_FOR_BUILD|_FOR_TARGET)?
    (CC|CXX|CPP|FC|F77|F90|AR|AS|LD|NM|RANLIB|STRIP|OBJCOPY|OBJDUMP|READELF)(_FOR_BUILD|_FOR_TARGET)?
    (C|CXX|CPP|OBJC|F|FC|LD|AS|ARCH)FLAGS  LDLIBS  LIBS  (CC|CXX|AR|CFLAGS|CXXFLAGS)_\w+_(linux|darwin|unknown)\w*
    CMAKE_\w+_(PATH|FILE|TYPE|COMPILER|LEVEL)  CMAKE_(ARGS|GENERATOR)  MESON_ARGS  VCPKG_ROOT  BOOST_ROOT
    SDKROOT  DEVELOPER_DIR  MACOSX_DEPLOYMENT_TARGET  HOMEBREW_(PREFIX|CELLAR|REPOSITORY)  SOURCE_DATE_EPOCH
    OPENSSL_(ROOT_|LIB_|INCLUDE_)?DIR  LIBCLANG_PATH  LLVM_CONFIG(_PATH)?  LLVM_SYS_\d+_PREFIX  BINDGEN_EXTRA_CLANG_ARGS
    PROTOC(_INCLUDE)?  CUDA_(HOME|PATH|ROOT)  CUDACXX  ROCM_PATH  MKLROOT  GI_TYPELIB_PATH  QT_PLUGIN_PATH
    IN_NIX_SHELL  LOCALE_ARCHIVE  NIX_(PATH|PROFILES|STORE|SSL_CERT_FILE|LD|LD_LIBRARY_PATH|ENFORCE_NO_NATIVE)
    NIX_(CC|BINTOOLS|CFLAGS|CXXSTDLIB|LDFLAGS|HARDENING|PKG_CONFIG)(_\w+)?
    CONDA_(PREFIX(_\d+)?|DEFAULT_ENV|SHLVL|EXE|PYTHON_EXE|BUILD_SYSROOT|TOOLCHAIN_\w+)  MAMBA_(EXE|ROOT_PREFIX)
    (JAVA|JDK|JRE|GRAALVM|MAVEN|M2|GRADLE|ANT|SCALA|KOTLIN|ANDROID|ANDROID_NDK)_HOME  ANDROID_(SDK|NDK)_ROOT  CLASSPATH
    (JAVA|MAVEN|GRADLE|ANT|SBT)_OPTS  MAVEN_ARGS  (JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS
    GO(ROOT|FLAGS|TOOLCHAIN|OS|ARCH|AMD64|ARM|ARM64|EXPERIMENT|DEBUG|NOPROXY|INSECURE|111MODULE)  CGO_(ENABLED|\w+FLAGS)
    RUST(C|DOC|FLAGS|DOCFLAGS|_BACKTRACE|_SRC_PATH|_MIN_STACK)  CARGO_BUILD_(JOBS|TARGET|RUSTFLAGS)
    CARGO_TARGET_\w+_(LINKER|RUSTFLAGS)  CARGO_(INCREMENTAL|NET_OFFLINE|NET_GIT_FETCH_WITH_CLI)
    NODE_(PATH|OPTIONS)  PERL5LIB  RUBYLIB  GEM_PATH  R_(HOME|LIBS|LIBS_SITE)  ERL_LIBS  OCAMLPATH  CAML_LD_LIBRARY_PATH
"""
NAME = re.compile("|".join(NAMES.split()))
INSTALLATION = re.compile(r"(HOME|ROOT|PREFIX)$")
PATH_END = r"\s:;,\"'"
PATH_IN_TEXT = re.compile(rf"(?:^|[{PATH_END}=@]|(?<!\S)-(?:[ILFB]|isystem))(/[^/{PATH_END}][^{PATH_END}]*)")


def toolchain_variables(environ: Mapping[str, str]) -> dict[str, str]:
    found = {name: value for name, value in environ.items() if NAME.fullmatch(name) and not SECRET_NAME.search(name)}
    # Nix gives Python its libraries that way. Elsewhere it holds the worker's own plugins.
    if "IN_NIX_SHELL" in environ and "PYTHONPATH" in environ:
        found["PYTHONPATH"] = environ["PYTHONPATH"]
    return found


def places_named(environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield what the toolchain's variables point to."""
    for value in toolchain_variables(environ).values():
        for text in _paths_in(value):
            path = Path(os.path.normpath(text.removesuffix("*")))
            yield path
            if path.name == "pkgconfig":  # whose files name the libraries and headers around it
                yield from (path.parent.parent / name for name in ("lib", "lib64", "include"))


def turned_to(workspace: Path, checkouts: Sequence[Path], environ: Mapping[str, str]) -> dict[str, str]:
    """Return the environment, with search paths that lead into the user's checkout turned to the workspace.

    A gate would else test the user's own build, whatever the agent did. A toolchain that is installed there stays.
    """
    variables = toolchain_variables(environ)
    installations = {Path(os.path.realpath(value)) for name, value in variables.items() if INSTALLATION.search(name)}
    installations -= {above for checkout in checkouts for above in (checkout, *checkout.parents)}
    for name, value in variables.items():
        for text in _paths_in(value):
            path = Path(os.path.realpath(text))
            around = [checkout for checkout in checkouts if path.is_relative_to(checkout)]
            if around and not any(map(path.is_relative_to, installations)):
                turned = str(workspace / path.relative_to(max(around)))
                variables[name] = turned.join(re.split(rf"{re.escape(text)}(?![^{PATH_END}])", variables[name]))
    return {**environ, **variables}


def _paths_in(value: str) -> list[str]:
    """A value is a list of paths, in which a name may hold a space, or it is flags."""
    listed = [entry for entry in value.split(os.pathsep) if entry.startswith("/") and os.path.exists(entry)]
    return list(dict.fromkeys([*listed, *PATH_IN_TEXT.findall(value)]))

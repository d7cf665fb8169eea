"""Giving a task's steps this machine's GPUs, and recognising a command that failed for lack of one."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.errors import ConfigError

# NVIDIA's, AMD's, those for rendering, and the one that WSL has.
_DEVICES = ("dev/nvidia*", "dev/nvidia-caps/*", "dev/kfd", "dev/dri/renderD*", "dev/dxg")
_DRIVER_PATHS = (
    "usr/local/cuda*",
    "usr/local/nvidia",
    "opt/cuda",
    "opt/rocm*",
    "opt/amdgpu",
    "etc/OpenCL",
    "etc/vulkan",
    "sys/bus/pci",
    "sys/class/drm",
    "sys/class/kfd",
    "sys/devices/pci*",
    "sys/devices/system/node",
    "sys/devices/system/memory",
    "sys/devices/virtual/kfd",
    "sys/module/nvidia*",
    "sys/module/amdgpu",
)
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "LD_LIBRARY_PATH")
_NO_GPU = re.compile(
    r"(?i)no (CUDA|HIP|ROCm)[ -](capable |GPUs? )?(device|are available)|no NVIDIA (driver|GPU)|no GPU"
    r"|CUDA (is not available|unavailable|driver)|cuda\.is_available|CUDA_ERROR_NO_DEVICE"
    r"|(cuda|hip)ErrorNoDevice|cudaErrorInsufficientDriver|libcuda\.so|cuInit|NVIDIA-SMI has failed"
    r"|initialize NVML|(nvcc|nvidia-smi): (command )?not found|backend '(cuda|gpu|rocm)'"
)


def gpu_devices() -> list[Path]:
    """The device files of this machine's GPUs. Raises `ConfigError` if it has none."""
    devices = [path for path in _glob(_DEVICES) if path.is_char_device()]
    if not devices:
        raise ConfigError(
            "the task asks for a GPU (--gpu, or gpu under [sandbox]), and this machine has none: "
            "no /dev/nvidia*, /dev/kfd, /dev/dri or /dev/dxg"
        )
    return devices


def driver_paths() -> list[Path]:
    """The drivers' and toolkits' files that lie outside the system's usual folders."""
    return _glob(_DRIVER_PATHS)


def toolkit_variables(readable: Sequence[Path]) -> dict[str, str]:
    """The user's variables that say where a toolkit is, with only the folders that a step can read."""
    variables = {}
    for name in _TOOLKIT_VARIABLES:
        folders = os.environ.get(name, "").split(os.pathsep)
        if kept := [folder for folder in folders if any(map(Path(folder).is_relative_to, readable))]:
            variables[name] = os.pathsep.join(kept)
    return variables


def lacks_gpu(output: str) -> bool:
    """Whether a failed command's output says that it found no GPU."""
    return bool(_NO_GPU.search(output))


def _glob(patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(Path("/").glob(pattern))]

"""Ubuntu, from 24.04, lets only programs with an AppArmor profile make the user namespace that bubblewrap needs."""

import os
import shlex
from pathlib import Path

SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
SYMPTOMS = ("setting up uid map: Permission denied", "RTM_NEWADDR: Operation not permitted")
PROFILE_FILE = "/etc/apparmor.d/inspan-bwrap"
CAUSE = "AppArmor restricts user namespaces, as on Ubuntu 24.04 (kernel.apparmor_restrict_unprivileged_userns)"


def is_the_cause(error: str, switch: Path = SWITCH) -> bool:
    """Where the kernel does not say, bubblewrap's error does."""
    try:
        return switch.read_text().strip() == "1"
    except OSError:
        return any(symptom in error for symptom in SYMPTOMS)


def cure(bwrap: str) -> str:
    """A profile frees bubblewrap alone, where the kernel's switch would free every program."""
    profile = f'abi <abi/4.0>, profile inspan-bwrap "{os.path.realpath(bwrap)}" flags=(unconfined) {{ userns, }}'
    command = f"echo {shlex.quote(profile)} | sudo tee {PROFILE_FILE} && sudo apparmor_parser -r {PROFILE_FILE}"
    return f"Allow them for bubblewrap: `{command}`"

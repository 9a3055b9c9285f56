"""The entry point of the frozen program."""

import os
import sys
from pathlib import Path


def restore_environment() -> None:
    """Undo what PyInstaller's loader set, which a credential plugin would inherit.

    With this program's library path it would load the wrong OpenSSL, and one that is frozen too would take itself for
    our child. The dynamic linker read the path at start, so this process still finds its libraries.
    """
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
            os.environ["LD_LIBRARY_PATH"] = original
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]


restore_environment()
# krew links one executable, so a second link to it, under the name that kubectl looks for, gives completion.
if Path(sys.argv[0]).name.startswith("kubectl_complete-"):
    from kubectl_explain_sched.cli.completion import main
else:
    from kubectl_explain_sched.cli.main import main
main()

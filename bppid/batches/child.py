"""What a worker process does first. It imports little, so that this happens at once."""

import os
import signal
import threading
import time


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end soon after it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)

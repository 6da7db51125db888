"""For `accelerate launch`: runs each command whole, then broken off in its third step and resumed.

One launch serves all the stages, since starting the processes takes longer than the training.
"""

import json
import sys
from unittest import mock

from open_deep_research.cli.main import main
from open_deep_research.training import stage

end_step = stage._Progress.on_step_end


class BrokenOff(BaseException):
    pass


def break_off(callback, args, state, control, **others):
    end_step(callback, args, state, control, **others)
    if state.global_step == 3:
        raise BrokenOff


if __name__ == "__main__":
    stage.CHECKPOINT_SECONDS = 0
    for command in json.loads(sys.argv[1]):
        *rest, out = ["train", *map(str, command)]
        assert main([*rest, out]) == 0
        try:
            with mock.patch.object(stage._Progress, "on_step_end", break_off):
                main([*rest, f"{out}-resumed"])
        except BrokenOff:
            assert main([*rest, f"{out}-resumed"]) == 0

"""The `pestline` command. Each stage of a night starts it again, so it loads next to nothing."""

import sys

from pestline.night import relay


def main() -> None:
    relay.hand_over_if_asked()

    from pestline.commands import run_command
    from pestline.process import set_up_process
    from pipeline.errors import explained

    set_up_process()
    try:
        run_command()
    except Exception as error:
        if (failure := explained(error)) is None:
            raise
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_code)

"""`python -m dueline apply`: the command `dueline apply`, for whoever has only a token."""

import argparse
import io
import os
import sys

from dueline import Client, ClientError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m dueline")
    apply = parser.add_subparsers(required=True, dest="command").add_parser(
        "apply",
        help="Send definitions to a Dueline instance.",
        description="Send definitions to DUELINE_URL, with the token in DUELINE_TOKEN.",
    )
    apply.add_argument("files", metavar="FILE", nargs="+", help="A file, a folder, or -.")
    apply.add_argument("--dry-run", action="store_true", help="Only print the difference.")
    apply.add_argument("--check", action="store_true", help="The same, and exit 1 if there is one.")
    apply.add_argument("--prune", action="store_true", help="Delete the tasks that the files lack.")
    apply.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="Send this environment variable, for a secret that is given as {env: NAME}.",
    )
    return parser


def _variable(name: str) -> str:
    return os.environ.get(name) or sys.exit(
        f"The environment variable {name} is not set, or empty."
    )


def main() -> None:
    options = _parser().parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with Client(_variable("DUELINE_URL"), _variable("DUELINE_TOKEN")) as client:
            applied = client.apply(
                *options.files,
                dry_run=options.dry_run,
                check=options.check,
                prune=options.prune,
                env={name: _variable(name) for name in options.env},
            )
    except (ClientError, ValueError) as error:
        sys.exit(str(error))
    print(applied.text)
    for note in applied.notes:
        print(f"Note: {note}", file=sys.stderr)
    if options.check and applied.changed:
        sys.exit(1)


if __name__ == "__main__":
    main()

"""``ratchet publish``."""

import argparse
import configparser
from pathlib import Path

from pytest_ratchet.cli._output import add_json_option, print_json, progress
from pytest_ratchet.cli._store import add_store_option, existing_store
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.follow import forget
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet publish localhost:9092 --topic agent-steps --follow"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("servers", metavar="SERVERS", help="HOST:PORT of brokers, with commas")
    parser.add_argument("--topic", default="ratchet", help="(default: %(default)s)")
    add_store_option(parser)
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="librdkafka settings, a KEY=VALUE on each line"
    )
    parser.add_argument("--name", help="the cursor's name (default: TOPIC@SERVERS)")
    parser.add_argument(
        "--timeout",
        type=float,
        default=30,
        metavar="SECONDS",
        help="how long Kafka may take to confirm a batch (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--follow", action="store_true", help="keep going, and wait out outages")
    mode.add_argument(
        "--forget", action="store_true", help="delete the cursor, which pruning waits for"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    """Publish, and print how much."""
    from pytest_ratchet.integrations.kafka import Publisher  # --help works without the extra

    store, config = existing_store(args), args.config and _settings(args.config)
    publisher = Publisher(
        args.servers, args.topic, store=store, config=config, name=args.name, timeout=args.timeout
    )
    if args.follow:
        publisher.follow()
    if args.forget:
        forget(store, publisher.name)
    sent = 0 if args.forget else sum(1 for _ in progress(publisher.confirmed(), "messages"))
    if args.json:
        print_json({"cursor": publisher.name, "published": sent})
    else:
        done = "forgotten" if args.forget else f"{sent:,} published"
        print(f"{printable(publisher.name)}: {done}")
    return 0


def _settings(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        parser.read_file(["[kafka]", *map(str.strip, lines)])
    except (configparser.Error, UnicodeError):  # whose messages quote lines, passwords included
        raise RatchetError(
            f"{printable(str(path))} must be UTF-8, with one KEY=VALUE on a line and no key twice"
        ) from None
    return {key: value for section in parser.values() for key, value in section.items()}

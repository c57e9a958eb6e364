"""Kafka: the journal's step hashes and events, at least once and in order for each run."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.events import log_fault
from pytest_ratchet.store import Address, Store, StoreAt
from pytest_ratchet.store.chain import RUN, Record, dumps
from pytest_ratchet.store.follow import Follower
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

try:
    from confluent_kafka import KafkaError, KafkaException, Producer
except ImportError as error:
    raise RatchetError(
        "confluent-kafka is not installed: pip install 'pytest-agent-ratchet[kafka]'"
    ) from error

FORMAT = 1
TOPIC = "ratchet"
TIMEOUT = 30.0
_PAUSE = 0.5
# A message too large for the broker would hold up all that come after it.
_LONGEST_NAME = 500
# With these a run has one partition, and no message is given up while a later one goes through.
_IN_ORDER = {
    "enable.idempotence": True,
    "enable.gapless.guarantee": True,
    "message.timeout.ms": 0,
    "partitioner": "murmur2_random",
    "delivery.report.only.error": True,
}


class PublishError(RatchetError):
    """Kafka did not take some records. They stay in the journal for the next try."""


class Publisher:
    """Sends a store's records to *topic*, from a cursor that is kept in that store.

    Runs never wait for it. *config* holds librdkafka settings, such as those for SASL. *name* names
    the cursor, which is otherwise one for each topic and list of *servers*.
    """

    def __init__(
        self,
        servers: str,
        topic: str = TOPIC,
        *,
        store: Store | Address = None,
        config: Mapping[str, Any] | None = None,
        name: str | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        if not (servers and topic and timeout > 0):
            raise RatchetError("A publisher needs servers, a topic, and a timeout above 0.")
        self.name = name or f"{topic}@{servers}"
        self._store = store if isinstance(store, Store) else StoreAt(store)()
        self._topic, self._timeout = topic, timeout
        self._config = {"log_level": 0, **(config or {}), "bootstrap.servers": servers, **_IN_ORDER}
        self._redactor = Redactor()
        self._redactor.learn(self._config)
        self._producer: Producer | None = None
        self._trouble = "no answer"
        self._stopping, self._stop_by = threading.Event(), math.inf
        self._thread: threading.Thread | None = None

    def publish(self) -> int:
        """Send all that is committed, and return the number of messages that Kafka confirmed."""
        return sum(1 for _ in self.confirmed())

    def confirmed(self) -> Iterator[bytes]:
        """Like :meth:`publish`, but yield each message once Kafka and the cursor have it."""
        # The cursor is read for each batch, so as to skip what another publisher has sent.
        while time.monotonic() < self._stop_by:
            follower = Follower(self._store, self.name)
            follower.commit()  # from now on, pruning waits for this cursor
            records = follower.poll()
            messages = [message for record in records if (message := self._message(record))]
            if messages:
                self._send(messages)
            follower.commit()
            if not records:
                return
            yield from (value for _, value in messages)

    def follow(self) -> None:
        """Publish until :meth:`stop`. An outage of Kafka or the store is logged, and waited out."""
        self._connect()
        while True:
            is_last, pause = self._stopping.is_set(), _PAUSE
            try:
                self.publish()
            except Exception as error:
                log_fault("Publishing to Kafka", error, self._redactor)
                pause = min(self._timeout, 10 * _PAUSE)
            if is_last:
                return
            self._stopping.wait(pause)

    def start(self) -> Self:
        """Follow the journal in a thread, which does not keep the process alive."""
        if not (self._thread and self._thread.is_alive()):
            self._connect()  # here, so that the caller hears of a bad setting
            self._thread = threading.Thread(target=self.follow, name="ratchet-kafka", daemon=True)
            self._thread.start()
        return self

    def stop(self, *, timeout: float = 5.0) -> None:
        """Give the thread *timeout* seconds to send what is left. The rest goes out next time."""
        if self._thread:
            self._stop_by = time.monotonic() + timeout
            self._stopping.set()
            self._thread.join()
            self._stopping.clear()
            self._thread, self._stop_by = None, math.inf

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _message(self, record: Record) -> tuple[str, bytes] | None:
        data = self._store.data(record)
        if data["kind"] == "step":
            fields = {
                "time": data["started"] + data["duration"],
                "tool": self._shown(data["tool"]),
                "effect": data["effect"],
                "attempts": data.get("attempts", 1),
                "error": data["error"]["category"] if "error" in data else None,
            }
        elif data["kind"] == "event":  # the rest of its data may quote arguments
            tool = data["data"].get("tool")
            fields = {
                "time": data["time"],
                "name": self._shown(data["name"]),
                "tool": self._shown(tool) if isinstance(tool, str) else None,
            }
        else:
            return None
        run = self._redactor.text(record.chain.removeprefix(RUN))
        place = {"run": run, "seq": record.seq, "hash": record.hash}
        return run, dumps({"format": FORMAT, "kind": data["kind"], **place, **fields})

    def _shown(self, name: str) -> str:
        return printable(self._redactor.text(name)[:_LONGEST_NAME])

    def _connect(self) -> Producer:
        if self._producer is None:
            try:
                self._producer = Producer(self._config | {"error_cb": self._note_trouble})
            except KafkaException as error:
                raise self._error("Kafka's settings cannot be used", error.args[0].str()) from None
        return self._producer

    def _send(self, messages: list[tuple[str, bytes]]) -> None:
        producer, refusals = self._connect(), list[Any]()
        deadline = time.monotonic() + self._timeout
        try:
            for key, value in messages:
                producer.produce(
                    self._topic, value, key, on_delivery=lambda e, _: refusals.append(e)
                )
            while (left := producer.flush(0.1)) and time.monotonic() < min(deadline, self._stop_by):
                pass
            if not (left or refusals):
                return
            cause = refusals[0].str() if refusals else self._trouble
        except (BufferError, KafkaException) as error:
            cause = str(error)
        # The next try starts at the cursor again, so nothing may stay queued.
        producer.purge(blocking=False)
        self._producer = None
        raise self._error(f"{self.name} did not take the records, which stay in the journal", cause)

    def _note_trouble(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which would hide the reason
            self._trouble = error.str()

    def _error(self, what: str, cause: str) -> PublishError:
        return PublishError(printable(self._redactor.text(f"{what}: {cause}")))

"""confluent-kafka's mock cluster, which speaks the real protocol on loopback."""

import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, TopicPartition

_HOST = """
import sys
from confluent_kafka import Producer
host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
(broker,) = host.list_topics(timeout=60).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
"""


class Cluster:
    """It has a process of its own, so that it can be frozen and keep its messages."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, "-c", _HOST], text=True, **pipes)
        self.servers = self._process.stdout.readline().strip()

    def close(self):
        self._process.communicate()

    @contextmanager
    def outage(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def messages(self, topic):
        """All that a topic holds, partition by partition."""
        config = {"bootstrap.servers": self.servers, "group.id": "test", "fetch.wait.max.ms": 5}
        config |= {"enable.partition.eof": True, "enable.auto.commit": False}
        with closing(Consumer(config)) as consumer:
            left = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in left])
            found = []
            while left:
                message = consumer.poll(60)
                if message.error():
                    left.discard(message.partition())
                else:
                    found.append(message)
        found.sort(key=lambda message: (message.partition(), message.offset()))
        assert len({(m.key(), m.partition()) for m in found}) == len({m.key() for m in found})
        return [json.loads(message.value()) for message in found]

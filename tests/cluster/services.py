"""Real PostgreSQL, PgBouncer and SeaweedFS, on loopback, which tests may kill, freeze and start again."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import psutil
import psycopg
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.integration.server import eventually

PASSWORD, S3_SECRET, BUCKET = "hunter2-of-the-database", "hunter2-of-the-store", "svm"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def aws_environment(port):
    """It leaves the library nowhere else to look, for an address or for credentials."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "svm",
        "AWS_SECRET_ACCESS_KEY": S3_SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


class Daemon:
    def __init__(self):
        # Not under pytest's own folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="svm-test-"))
        self.process, self.command, self.options = None, [], {}

    def avoid_root(self):
        """As which PostgreSQL and PgBouncer refuse to run."""
        if os.geteuid() == 0:
            self.options = {"user": "nobody", "extra_groups": []}
            shutil.chown(self.folder, "nobody")

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, cwd=self.folder, **self.options)

        def is_up():
            assert self.process.poll() is None, log.read_text()[-3000:]
            return self.answers()

        eventually(is_up)

    def kill(self):
        family = self._freeze()
        _signal(family, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: all(map(_has_ended, family)))

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections are still accepted, and then never answered."""
        family = self._freeze()
        try:
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def close(self):
        if self.process and self.process.poll() is None:
            self.kill()
        shutil.rmtree(self.folder)

    def _freeze(self):
        """The parent first, so that it starts no child that we miss."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        _signal(children := parent.children(recursive=True), signal.SIGSTOP)
        return [parent, *children]


class Postgres(Daemon):
    def set_up(self, standby_of=None):
        [self.port], programs = free_ports(1), _postgres_programs()
        (self.folder / "password").write_text(PASSWORD)
        self.avoid_root()
        # Most databases sort by a language's rules, and not by code point as SQLite does.
        locale = ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"]
        account = ["--username=svm", "--pwfile=password", "--auth=scram-sha-256"]
        initdb = [programs / "initdb", "--pgdata=data", "--no-sync", *locale, *account]
        if standby_of:
            copying = ["--pgdata=data", "--no-sync", "--checkpoint=fast", "--write-recovery-conf"]
            initdb = [programs / "pg_basebackup", *copying, "--dbname", standby_of.url("postgres")]
        subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.options)
        # Tests kill processes, and cut no power. Shared memory in files is removed with the folder.
        settings = ["--fsync=off", "--dynamic_shared_memory_type=mmap", "--unix_socket_directories="]
        self.command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), *settings]
        self.start()

    def url(self, database):
        return f"postgresql://svm:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def promote(self):
        query(self.url("postgres"), "SELECT pg_promote()")

    def new_database(self, copy_of=None):
        name = f"svm_{uuid.uuid4().hex}"
        query(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE {(copy_of or 'template1').rpartition('/')[2]}")
        return self.url(name)

    def answers(self):
        with suppress(psycopg.OperationalError):
            return query(self.url("postgres"), "SELECT 1")

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)  # Killed, it would leave a shared memory segment behind.
            self.process.wait()
        super().close()


class PgBouncer(Daemon):
    """It pools by transaction, and gives each the session that has waited longest."""

    def set_up(self, postgres):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "PgBouncer is not installed. `make test-cluster` installs it."
        [self.port], self._behind = free_ports(1), postgres
        self.avoid_root()
        (self.folder / "users").write_text(f'"svm" "{PASSWORD}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        self.command = [program, "pgbouncer.ini"]
        self.start()

    def before(self, url):
        return url.replace(f":{self._behind.port}/", f":{self.port}/")

    def answers(self):
        with suppress(psycopg.OperationalError):
            return query(self.before(self._behind.url("postgres")), "SELECT 1")


class Seaweed(Daemon):
    def __init__(self):
        super().__init__()
        self._ports = {}

    def set_up(self):
        weed = shutil.which("weed")
        assert weed, "SeaweedFS's `weed` is not on PATH. `make test-cluster` installs it."
        roles = [f"{role}.port{kind}" for role in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = ports = dict(zip(roles, free_ports(len(roles)), strict=True))
        self.environment = aws_environment(ports["s3.port"])
        account = {"name": "svm", "credentials": [{"accessKey": "svm", "secretKey": S3_SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [account]}))
        flags = ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        self.options = {"env": {"AWS_EC2_METADATA_DISABLED": "true"}}
        self.client = boto3.Session("svm", S3_SECRET, region_name="us-east-1").client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        self.start()

    def new_prefix(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex}"

    def names(self, url):
        """Of the uploads and model files under a prefix."""
        prefix = _key(url, "")
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        names = (found["Key"].removeprefix(prefix) for page in pages for found in page.get("Contents", ()))
        return sorted(name for name in names if name.startswith(("models/", "uploads/")) and not name.endswith("/"))

    def copy(self, url):
        """Everything under a prefix, to a new one."""
        other = self.new_prefix()
        for found in self.client.list_objects_v2(Bucket=BUCKET, Prefix=_key(url, ""))["Contents"]:
            if not found["Key"].endswith("/"):
                content = self.client.get_object(Bucket=BUCKET, Key=found["Key"])["Body"].read()
                self.write(other, found["Key"].removeprefix(_key(url, "")), content)
        return other

    def write(self, url, name, content):
        self.client.put_object(Bucket=BUCKET, Key=_key(url, name), Body=content)

    def remove(self, url, name):
        self.client.delete_object(Bucket=BUCKET, Key=_key(url, name))

    def answers(self):
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            # In its first seconds it may take one object, and then hold the next for longer than a server waits.
            return all(self.client.put_object(Bucket=BUCKET, Key=f"{n}/writable", Body=bytes(n)) for n in (2**16, 32))

    def close(self):
        super().close()
        for role, port in self._ports.items():  # No flag moves these.
            Path(f"/tmp/seaweedfs-{role.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


def query(url, statement):
    with psycopg.connect(url, autocommit=True, connect_timeout=10) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else None


def _key(url, name):
    return f"{url.removeprefix(f's3://{BUCKET}/')}/{name}"


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _postgres_programs():
    """Debian keeps them off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "PostgreSQL's server is not installed. `make test-cluster` installs it."
    return Path(found).resolve().parent

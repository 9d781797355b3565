from tests.fork_server import fork_server  # noqa: F401

def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: needs the cluster's services; run by `make test-cluster`")

import pytest
import tqdm


@pytest.fixture
def bars(monkeypatch):
    """Every progress bar that is opened, with the shares that it showed."""
    opened = []

    class Bar:
        def __init__(self, **options):
            self.n, self.shares, self.closed = 0.0, [], False
            opened.append(self)

        def set_postfix_str(self, text, refresh):
            pass

        def update(self, step):
            self.shares.append(self.n)

        def close(self):
            self.closed = True

    monkeypatch.setattr(tqdm, "tqdm", Bar)
    return opened

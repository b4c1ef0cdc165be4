import io

import pytest

import coincide


@pytest.fixture
def load():
    """Reads text or bytes, and returns the columns as lists with the notes as one string."""

    def run(content, **options):
        stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
        files = coincide.open_files(stream, **options)
        frame, notes = files.load(files.names)
        return frame.to_dict(as_series=False), " ".join(notes)

    return run

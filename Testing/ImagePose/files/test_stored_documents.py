import contextlib
import json

import numpy as np
import pytest

from ImagePoseLib import InputError
from ImagePoseLib.versioned_json import dump_document, parse_document
from Testing.ImagePose.files.examples import mutations

CONTENT = {"matrix": np.array([[1.0, np.nan], [0.25, -3e-9]]), "label": "tête", "count": 3}
STORED = {"matrix": [[1, None], [0.25, -3e-9]], "label": "tête", "count": 3, "version": 1}
TEXT = dump_document("example", 1, CONTENT)


def test_a_document_that_an_editor_reformatted_is_still_read():
    tidied = json.dumps(json.loads(TEXT), indent=4, sort_keys=True, ensure_ascii=False).replace("1.0,", "1,")
    assert parse_document(tidied.replace("\n", "\r\n").encode("utf-8-sig"), "example", 1) == STORED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:-20], "truncated"),
        (TEXT.replace("0.25", "0.26"), "edited or damaged"),
        (dump_document("example", 2, CONTENT), "newer ImagePose"),
        (dump_document("other", 1, CONTENT), "not an ImagePose example"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=["truncated", "edited", "newer", "other", "nested"],
)
def test_a_document_that_is_not_as_saved_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_document(text, "example", 1)


def test_a_mangled_document_gives_its_own_content_or_an_input_error():
    for text in mutations(TEXT.encode(), len(TEXT)):
        with contextlib.suppress(InputError):
            assert parse_document(text, "example", 1) == STORED

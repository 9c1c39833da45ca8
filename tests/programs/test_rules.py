"""Faults that a library forgives are found at their lines, and their mended twins are proved."""

import json
import unittest

from harness import SCRATCH, build, capture, line_of, rehearse

RULES = "rules.c"


class Rules(unittest.TestCase):
    def assert_found_until_mended(self, case: str, kind: str, mark: str) -> None:
        result = capture(2, "--trace", SCRATCH / f"{case}.trace", build(RULES), case)
        self.assertEqual(result["verdict"], "violated", result)
        found = [finding for finding in result["findings"] if finding["kind"] == kind]
        self.assertIn(f'"line": {line_of(RULES, mark)}', json.dumps(found), result)
        mended = capture(2, build(RULES), case, "mended")
        self.assertEqual(mended["verdict"], "proved", mended)

    def test_a_ready_send_needs_its_receive(self) -> None:
        self.assert_found_until_mended("ready_send", "mismatch", "may be early")

    def test_detaching_waits_for_buffered_sends(self) -> None:
        self.assert_found_until_mended("early_detach", "hang", "waits for its messages")
        self.assertEqual(rehearse("replay", "--real", SCRATCH / "early_detach.trace")["outcome"], "hangs")

    def test_buffered_sends_in_a_row_need_room_at_once(self) -> None:
        self.assert_found_until_mended("small_buffer", "crash", "needs room")

    def test_freeing_a_request_does_not_complete_it(self) -> None:
        self.assert_found_until_mended("freed_send", "race", "may be sent")

    def test_one_call_must_not_overlap_itself(self) -> None:
        self.assert_found_until_mended("overlapping_blocks", "race", "blocks overlap")
        self.assert_found_until_mended("overlapping_elements", "race", "elements overlap")
        self.assert_found_until_mended("aliased_buffers", "race", "buffers overlap")

    def test_a_matched_receive_is_named_for_its_own_room(self) -> None:
        self.assert_found_until_mended("short_matched_receive", "mismatch", "has no room")

    def test_a_loop_of_polls_may_give_up(self) -> None:
        self.assert_found_until_mended("impatient_loop", "wrong_value", "gives up")

    def test_a_loop_of_polls_may_end_at_once(self) -> None:
        self.assert_found_until_mended("work_in_loop", "wrong_value", "may end at once")

    def test_sparse_exchange_needs_synchronous_sends(self) -> None:
        self.assert_found_until_mended("sparse_exchange", "wrong_value", "may end too soon")


if __name__ == "__main__":
    unittest.main()

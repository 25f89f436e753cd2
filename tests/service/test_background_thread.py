from running import wait_until

from calotte.service.workers.background_thread import BackgroundThread


class FailingThread(BackgroundThread):
    retry_delay_s = 0.001
    iteration_count = 0

    def _run_iteration(self):
        self.iteration_count += 1
        raise ZeroDivisionError


def test_thread_survives_exceptions_and_logs_a_repeated_one_once(caplog):
    thread = FailingThread()
    thread.start()
    wait_until(lambda: thread.iteration_count >= 3)
    thread.stop()
    assert thread.last_error == "ZeroDivisionError"
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]

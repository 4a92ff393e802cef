"""Studies plan runs, hand them to an executor, and summarise them as a `StudyResult`."""

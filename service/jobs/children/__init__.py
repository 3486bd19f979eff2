"""Child processes, which do the slow work of jobs and requests, and can be killed."""

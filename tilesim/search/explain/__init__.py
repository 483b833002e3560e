"""`tilesim explain` says what limits a design, and which changes help.

study         the run that is explained, and its critical paths
remedies      which changes are worth a trial
trials        maps and simulates one change
hypotheses    changes to a Design that no key of a workload makes
tables        all of it as text and as JSON
"""

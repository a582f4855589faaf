"""The nouns: events, job ads, runs, holds, subjects, findings and orders."""

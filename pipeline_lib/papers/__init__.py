"""The papers' tables, as data. No stage reads them, so a new row reruns nothing."""

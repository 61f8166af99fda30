from pathlib import Path

from airflow.sdk import BaseNotifier


class FileNotifier(BaseNotifier):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def notify(self, context):
        Path(self.path).write_text(f"{context['ti'].task_id}: {context['exception']}")

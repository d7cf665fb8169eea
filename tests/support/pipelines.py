"""Pipelines for tasks that are made in memory."""

from contextlib import asynccontextmanager

from harness.files import File
from harness.research.evaluation.placement import make_local_pipeline
from harness.research.task.definition import Task
from harness.research.task.file import TaskFile


def as_files(texts):
    return {name: File(text.encode()) for name, text in texts.items()}


@asynccontextmanager
async def pipeline_for(folder, texts, settings, **more):
    """`more` are further fields of the task."""
    settings = TaskFile.model_validate({"goal": "Gain.", "direction": "minimize", **settings})
    task = Task(folder=folder, settings=settings, public=as_files(texts), **{"hidden": {}, **more})
    pipeline = await make_local_pipeline(task, folder / "ledger", sandboxed=True, cluster=None)
    try:
        yield pipeline
    finally:
        pipeline.close()

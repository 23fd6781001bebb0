"""Queries that outlive their request, with progress and cancel."""

import mmap
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated, Any

import msgspec
import polars as pl
import pyarrow as pa
from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from gstar import ConflictError, InputError, LimitError
from gstar.backends.protocol import TableStream
from gstar.formats import wire
from gstar.operations import named_options
from gstar_server import bodies, encoding, limits, scratch
from gstar_server.description import route
from gstar_server.errors import RefusalError
from gstar_server.routes.questions import Query
from gstar_server.service import as_json, service_of
from gstar_server.work import Job, JobInfo

router = APIRouter(tags=["jobs"])
Count = Annotated[int, Parameter(ge=0, le=2**62)]


class NewJob(Query):
    """Either `sql`, or a `graph` and an `algorithm` with its `options`."""

    sql: str = ""
    graph: str = ""
    algorithm: str = ""
    options: dict[str, Any] = {}


class Jobs(msgspec.Struct):
    jobs: list[JobInfo]


@router.post("/jobs", **route(JobInfo, NewJob, 202))
async def start_job(request: Request) -> Response:
    service = service_of(request)
    new = await bodies.document(request, NewJob)
    if bool(new.sql) == bool(new.algorithm):
        raise InputError("A job needs either sql, or a graph and an algorithm.")
    question = new.question(service)
    if new.algorithm:
        question = partial(
            service.backend.tables, named_options.request_of(new.graph, new.algorithm, new.options)
        )
    job = Job(new.sql or f"{new.algorithm} of {new.graph}", request.scope["role"])
    job.result = tempfile.TemporaryFile(dir=scratch.folder())  # noqa: SIM115
    service.work.start(job, question, partial(_keep, job.result), lambda: None)
    return as_json(job.info(), 202)


def _keep(file: IO[bytes], tables: Iterator[pl.DataFrame]) -> None:
    tables = encoding.sliced(tables)
    first = wire.to_arrow(next(tables))
    with scratch.explaining_full_disk():
        try:
            with pa.ipc.new_stream(file, first.schema) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(wire.to_arrow(table))
                    if file.tell() > limits.RESULT_BYTES:
                        raise LimitError(
                            f"A job keeps at most {limits.RESULT_BYTES:,} bytes. Stream the query "
                            "instead."
                        )
            file.flush()
        except Exception:
            file.close()  # a failed job is kept, but not its rows
            raise


def _visible(request: Request, job: Job) -> bool:
    return request.scope["role"] in ("writer", job.role)


def _own(request: Request, id: str) -> Job:
    if not _visible(request, job := service_of(request).work.find(id)):
        raise RefusalError("forbidden", "This job was started with the full token. Use that one.")
    return job


@router.get("/jobs", **route(Jobs))
async def list_jobs(request: Request) -> Response:
    """Every query that is running or waiting, and the jobs that are kept."""
    jobs = list(service_of(request).work.jobs.values())
    return as_json(Jobs([job.info() for job in jobs if _visible(request, job)]))


@router.get("/jobs/{id}", **route(JobInfo))
async def describe_job(id: str, request: Request) -> Response:
    return as_json(_own(request, id).info())


@router.delete("/jobs/{id}", **route(JobInfo))
async def cancel_job(id: str, request: Request) -> Response:
    """Cancel a query, or forget a finished job."""
    job = _own(request, id)
    job.watch.cancel()
    if job.ended:
        service_of(request).work.forget(job)
    return as_json(job.info())


@router.get("/jobs/{id}/result", **route())
async def job_result(
    id: str, request: Request, offset: Count = 0, limit: Count = 2**62
) -> Response:
    job = _own(request, id)
    if job.error:
        raise job.error
    if job.state != "done" or not job.result:
        raise ConflictError(f"The job is {job.state}. Ask again when it is done.")
    rows = pa.ipc.open_stream(mmap.mmap(job.result.fileno(), 0, access=mmap.ACCESS_READ)).read_all()
    rows = rows.slice(min(offset, len(rows)), min(limit, len(rows)))

    def tables(_: object) -> TableStream:
        yield from map(pl.DataFrame, rows.to_batches() or [rows])

    return service_of(request).answer(request, f"the result of job {id}", tables)

"""The routes."""

import os
import tempfile
from importlib import resources
from pathlib import Path
from typing import Any

import anyio
import jinja2
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import FormData

from secondread import __version__
from secondread.bundle.model import Model
from secondread.errors import InputError, printable
from secondread.report.page import templates
from secondread.server.answers import Answer, answer
from secondread.server.guard import Guard
from secondread.server.uploads import case_of, file_fields

_MOST_FILES = 5000


def create_app(model: Model, token: str, limit: int, jobs: int) -> FastAPI:
    """FastAPI's own pages are off, as they load scripts from elsewhere."""
    app = FastAPI(title="SecondRead", version=__version__, summary="For research only.", docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, limit=limit)
    fields, cores = file_fields(model), anyio.CapacityLimiter(jobs)
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__, "page"), jinja2.PackageLoader("secondread.report")])
    page = (
        templates().overlay(loader=loader).get_template("index.html").render(model=model, fields=fields, **model.about)
    )
    script = resources.files(__package__).joinpath("page/page.js").read_bytes()

    def read(form: FormData, details: bool) -> Answer:
        own = model.with_mask_name(str(form.get("mask_name", "")))
        with tempfile.TemporaryDirectory(prefix="secondread-") as folder:
            try:
                return answer(own, case_of(form, model, fields, Path(folder)), details)
            except InputError as error:
                cause = str(error)
                for part in Path(folder).iterdir():
                    cause = cause.replace(f"{part}{os.sep}", "").replace(str(part), "upload")
                raise HTTPException(422, printable(cause)) from None

    @app.get("/", include_in_schema=False)
    async def index() -> Response:
        return HTMLResponse(page)

    @app.get("/page.js", include_in_schema=False)
    async def behaviour() -> Response:
        return Response(script, media_type="text/javascript")

    refusals: dict[int | str, dict[str, Any]] = {
        413: {"description": "The upload is too large."},
        422: {"description": "The files cannot be used; `detail` gives the cause."},
    }

    @app.post("/predict", responses=refusals, openapi_extra=_form(model, fields), response_model_exclude_none=True)
    async def predict(request: Request, details: bool = False) -> Answer:
        """Classifies one case. Nothing that is sent is kept."""
        async with request.form(max_files=_MOST_FILES) as form:
            return await anyio.to_thread.run_sync(read, form, details, limiter=cores)

    return app


def _form(model: Model, fields: dict[str, tuple[str, str]]) -> dict[str, Any]:
    """For OpenAPI. The fields depend on the model."""
    texts = [*model.clinical.levels, *["site"] * bool(model.sites), *["mask_name"] * bool(model.modalities)]
    schema = {
        "type": "object",
        "properties": {name: {"type": "string", "format": "binary"} for name in fields}
        | {name: {"type": "string"} for name in texts},
        "required": [name for name, (_, role) in fields.items() if role == "image"] + list(model.clinical.levels),
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}

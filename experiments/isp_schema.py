"""The config keys of each type of ISP."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from camprobe.choices import Input
from experiments.values import Count, FunctionReference, NonNegative, Positive, Section, UserPath

Word = Annotated[str, BeforeValidator(lambda word: str(word) if isinstance(word, int | float) else word)]


class DemosaicIsp(Section):
    type: Literal["demosaic"]


class BilateralIsp(Section):
    type: Literal["bilateral"]
    kernel_size: Literal[3, 5, 7, 9] = 5
    sigma_color: Positive = 0.1
    sigma_space: Positive = 1.5


class LibRawIsp(Section):
    type: Literal["libraw"]
    median_passes: Annotated[int, Field(ge=0, le=10)] = 1


class OpenCvIsp(Section):
    type: Literal["opencv"]
    denoise: NonNegative = 5.0
    local_contrast: NonNegative = 1.5
    sharpen: NonNegative = 0.6
    tone: Positive = 1.0
    jpeg_quality: Annotated[int, Field(ge=0, le=100)] = 0


class PythonIsp(Section):
    type: Literal["python"]
    function: FunctionReference
    options: dict[str, JsonValue] = {}
    workers: Count = 1


class DeveloperIsp(Section):
    type: Literal["rawtherapee", "darktable"]
    profile: UserPath | None = None
    program: str | None = None
    workers: Count = 1
    timeout: Positive = 120.0


class CommandIsp(Section):
    type: Literal["command"]
    argv: Annotated[list[Word], Field(min_length=1)]
    options: dict[str, Word] = {}
    input: Input = "dng"
    suffix: Literal[".png", ".tif", ".tiff", ".ppm", ".bmp", ".jpg"] = ".png"
    workers: Count = 1
    timeout: Positive = 120.0

    @model_validator(mode="after")
    def _names_its_files(self) -> Self:
        words = " ".join(self.argv)
        if not any(f"{{input{end}}}" in words and f"{{output{end}}}" in words for end in ("", "_dir")):
            raise ValueError('argv needs "{input}" and "{output}", or "{input_dir}" and "{output_dir}", in quotes')
        for key in self.options:
            if f"{{{key}}}" not in words or key in ("input", "output", "input_dir", "output_dir"):
                raise ValueError(f'options.{key} needs a place of its own in argv, written "{{{key}}}"')
        return self


class RoundTripIsp(Section):
    type: Literal["round_trip"]
    input: Input = "dng"
    check: bool = True


Isp = Annotated[
    DemosaicIsp | BilateralIsp | LibRawIsp | OpenCvIsp | PythonIsp | DeveloperIsp | CommandIsp | RoundTripIsp,
    Field(discriminator="type"),
]

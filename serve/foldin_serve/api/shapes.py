"""What requests and replies hold, and their limits."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StrictStr

from foldin.ids import as_id
from foldin.packed import packed


def _checked(value: str | int) -> str:
    packed([name := as_id(value)])  # refuses what is not Unicode
    return name


MOST_LISTED, MOST_IDS, MOST_USERS = 1000, 10_000, 100
Count = Annotated[int, Query(ge=1, le=MOST_LISTED)]
Offset = Annotated[int, Query(ge=0, le=MOST_IDS)]
Id = Annotated[StrictStr | StrictInt, AfterValidator(_checked)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Event(Request):
    user: Id
    item: Id
    rating: StrictFloat | None = None
    timestamp: StrictFloat | StrictStr | None = None
    op: Literal["delete"] | None = None


class Rating(Request):
    item: Id
    rating: StrictFloat


class Page(Request):
    n: int = Field(10, ge=1, le=MOST_LISTED)
    offset: int = Field(0, ge=0, le=MOST_IDS)
    allow: list[Id] | None = Field(None, max_length=MOST_IDS, description="Only these items")
    deny: list[Id] = Field([], max_length=MOST_IDS, description="None of these items")
    popularity: float | None = Field(None, description="At 0, the score is the predicted rating")


class Someone(Request):
    """A user, a user with more ratings as context, or a visitor with ratings alone."""

    user: Id | None = None
    ratings: list[Rating] = Field([], max_length=MOST_IDS, description="Not stored")


class ListFor(Page, Someone):
    pass


class GroupList(Page):
    members: list[Someone] = Field(min_length=1, max_length=MOST_USERS)
    strategy: Literal["average", "least_misery"] = "average"


class Asked(Someone):
    items: list[Id] = Field(min_length=1, max_length=MOST_LISTED)


class Item(BaseModel):
    item: str
    score: float
    title: str | None = None


class Items(BaseModel):
    model: int
    items: list[Item]


class Recommendations(Items):
    ratings: int = Field(description="That the list rests on")
    fallback: bool = Field(description="With none, the list is the average user's")


class User(BaseModel):
    user: str
    score: float


class Users(BaseModel):
    model: int
    users: list[User]


class Prediction(BaseModel):
    user: str | None
    item: str
    rating: float
    low: float = Field(description="Nine ratings in ten should lie between low and high")
    high: float


class OnePrediction(Prediction):
    model: int


class Predictions(BaseModel):
    model: int
    predictions: list[Prediction]


class Given(BaseModel):
    item: str
    rating: float
    timestamp: float | None
    score: float
    title: str | None = None


class GivenRatings(BaseModel):
    model: int
    ratings: list[Given]


class Explanation(BaseModel):
    """Before clipping, the prediction is `average_user`, plus all scores, plus `rest`."""

    model: int
    rating: float
    average_user: float
    because: list[Given]
    rest: float = Field(description="Ratings that are not listed, and the user's recent mood")


class Receipt(BaseModel):
    accepted: int
    included: bool = Field(description="Whether this server's answers already rest on them")

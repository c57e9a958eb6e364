"""The baselines hold the normalised arguments, the fallback's step and the admission events."""

import pytest
from weather.agent import weather_agent
from weather.forecasts import Service, harness_for

pytestmark = pytest.mark.ratchet(tags=["weather"])


def ask(question, *, up=True):
    return weather_agent(harness_for(Service(up)), question)


def test_aliases_and_chinese_spellings_are_normalised():
    assert ask("北京明天多少度？") == "北京: -3 degrees celsius"


def test_untidy_arguments_are_repaired():
    assert ask("How cold is Oslo, in Fahrenheit?") == "Oslo: 16.7 degrees fahrenheit"


def test_an_ambiguous_date_goes_back_to_the_model():
    assert "day must be" in ask("How cold is Oslo on 03/04?")


def test_the_cache_answers_when_the_api_fails_admission():
    assert ask("北京明天多少度？", up=False) == "北京: -2 degrees celsius (cached)"


def test_the_forecast_survives_any_call(ratchet):
    ratchet.fuzz(harness_for(Service()).tools["forecast"])

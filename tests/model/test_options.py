"""What holds for every task option, checked over all the declarations, so that a new option is covered at once."""

import msgspec
import pytest

from scraperd.model.changes import reach_of
from scraperd.model.option_checks import FileText
from scraperd.model.options import Options, declared_with, shown_options
from scraperd.model.settings import Trait, declarations

DECLARED = declarations(Options).values()


def each(declared):
    return pytest.mark.parametrize("declared", declared, ids=lambda declared: declared.key)


@each(DECLARED)
def test_an_option_that_names_a_file_is_read_by_the_client_and_shown_by_name_only(declared):
    assert (declared.setting.metavar == "FILE") == (Trait.IS_FILE in declared.setting.traits)
    if declared.setting.metavar == "FILE":
        assert shown_options(Options(**{declared.attribute: FileText("a.txt", "hunter2")}))[declared.key] == "a.txt"


@each([declared for declared in DECLARED if declared.setting.metavar == "URL"])
def test_an_option_that_takes_a_url_hides_its_password(declared):
    shown = shown_options(Options(**{declared.attribute: "http://ann:hunter2@a.test:8080"}))
    assert shown[declared.key] == "http://ann:***@a.test:8080"


@each([declared for declared in DECLARED if {"CSS", "SPEC"} & set(declared.setting.metavar.split("|"))])
def test_a_page_is_not_reused_after_a_304_if_a_selector_has_changed(declared):
    assert Trait.SHAPES_VALUES in declared.setting.traits


@each(declared_with(Trait.IDENTIFIES))
def test_a_login_reaches_the_site_as_its_task_does(declared):
    assert Trait.FOR_LOGIN in declared.setting.traits


@each(DECLARED)
def test_exactly_the_options_that_shape_the_reach_change_its_hash(declared):
    value = ({"each": "li"},) if declared.key == "level" else {"a": "b"} if declared.default == {} else "x"
    changed = msgspec.structs.replace(Options(), **{declared.attribute: value})
    assert (reach_of(changed) != reach_of(Options())) == (Trait.SHAPES_REACH in declared.setting.traits)


def test_the_stored_hash_of_the_reach_keeps_its_value():
    assert reach_of(Options(depth=2, each="li", key="sku", fields={"sku": "css:a"}, next="rel")) == 265519457593333

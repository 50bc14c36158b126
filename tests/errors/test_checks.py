import math

import numpy as np
import pytest

import firsttouch as ft
from firsttouch.errors import check_number, check_positive


@pytest.mark.parametrize("value", [True, "0.5", None, math.nan, math.inf, -1])
def test_what_is_no_number_in_range_is_refused_by_name(value):
    with pytest.raises(ft.SettingError, match=r"share is .* from 0 to 1"):
        check_number("share", value, 0, 1)
    with pytest.raises(ft.SettingError, match=r"size is .* above 0"):
        check_positive("size", value)


def test_a_range_holds_its_ends_but_zero_is_not_positive():
    check_number("share", np.int64(0), 0, 1)
    check_number("share", np.float32(1), 0, 1)
    with pytest.raises(ft.SettingError, match="size is 0"):
        check_positive("size", 0)

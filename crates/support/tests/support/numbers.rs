use pressgauge_support::{points, whole_percent};

#[test]
fn a_change_is_rounded_once_and_as_a_percentage_is() {
    let expected =
        [(0.1349, "+13"), (-0.1351, "-14"), (0.125, "+13"), (0.0996, "+10"), (0.0549, "+5.5"), (-0.0004, "0")];
    for (change, written) in expected {
        assert_eq!(points(change), written);
    }
    assert_eq!([0.1349, 0.125].map(whole_percent), ["13%", "13%"]);
}

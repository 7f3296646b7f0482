#[path = "../../../harness/tests/harness/rig.rs"]
mod rig;

use pressgauge_claims::{ClaimsPlan, Grade, Subject, grade_claims};
use pressgauge_forward::Rewrite;

fn plan(percents: &[f64]) -> anyhow::Result<ClaimsPlan> {
    let claim = |percent| {
        format!("[[claim]]\nname = 'saves'\nsaving = {{ suite = 'json-lookup', limit = 5, percent = {percent:?} }}\n")
    };
    ClaimsPlan::parse(percents.iter().map(claim).collect::<String>().into(), "plan.toml")
}

#[tokio::test]
async fn the_worst_claim_decides_and_a_folder_keeps_its_plan() {
    let (folder, host) = rig::with_proxy(Rewrite::Truncate(50)).await;
    let (proxy_folder, out) = (folder.path().to_owned(), folder.path().join("out"));
    let subject = Subject { proxy: "proxy.toml".into(), proxy_folder, out, ..Subject::default() };

    let grading = grade_claims(&plan(&[30.0, 60.0]).unwrap(), &subject, &host).await.unwrap();
    assert_eq!(
        Vec::from_iter(grading.arms[0].claims.iter().map(|claim| claim.grade)),
        [Grade::Verified, Grade::Failed]
    );
    assert_eq!(grading.arms[0].grade, Grade::Failed);

    let milder = grade_claims(&plan(&[30.0]).unwrap(), &subject, &host).await;
    assert!(milder.unwrap_err().to_string().contains("holds another plan"));
}

#[test]
fn a_threshold_that_anything_would_meet_is_refused() {
    let error = format!("{:#}", plan(&[0.6]).err().unwrap());
    assert_eq!(error, "plan.toml, the claim `saves`: `percent` must be from 1 to 100");
}

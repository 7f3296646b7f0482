use pressgauge_grade::graders::agreement::normal_form;
use pressgauge_grade::graders::final_number::FinalNumber;
use pressgauge_grade::graders::free_text::FreeText;
use pressgauge_grade::graders::spans::Spans;
use pressgauge_grade::graders::value::NamedValue;
use pressgauge_grade::{AnswerKey, Mark, NoAnswer, References};
use pressgauge_protocol::{Finish, Reply, ToolCall};

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

#[test]
fn a_final_number_is_compared_as_a_number() {
    let marks = |reply| {
        let score = AnswerKey::from(FinalNumber { answer: "1,029".into() }).score(&Reply::text(reply), None);
        (score.metrics["strict_match"], score.metrics["flexible_extract"], score.mark == Mark::Right)
    };
    assert_eq!(marks("1000 + 29 = 1029\n#### 1029"), (1.0, 1.0, true));
    assert_eq!(marks("It costs $1,029.00."), (0.0, 1.0, true));
    assert_eq!(marks("#### 1029\nOr 7"), (1.0, 0.0, true));
    assert_eq!(marks("-1029"), (0.0, 0.0, false));
    assert_eq!(
        AnswerKey::from(FinalNumber { answer: "3".into() }).score(&Reply::text("I cannot say"), None).extracted,
        None
    );
}

#[test]
fn a_value_must_be_named_whole_and_before_any_rival() {
    let examples = [
        ("amber-fox", "The author is \"Amber-Fox\".", true),
        ("amber-fox", "amber-fox, not jade-owl", true),
        ("amber-fox", "One of jade-owl, amber-fox", false),
        ("amber", "amber-fox", false),
        ("3", "There are three.", true),
        ("3", "The one that failed is 3.", true),
        ("3", "Version 3.8.6, or 13, or -3", false),
        ("3539", "It has 3,539 downloads.", true),
        ("29", "$29.00", true),
        ("A", "It is a guess: B", false),
        ("東京", "首都は東京です。", true),
        ("1.2.0", "1.2", false),
        ("3.10", "3.1", false),
        ("29.5", "$29.50", true),
        ("3", "", false),
    ];
    for (answer, reply, correct) in examples {
        let key = AnswerKey::from(NamedValue { answer: answer.into(), rivals: strings(&["jade-owl", "1"]) });
        assert_eq!(key.score(&Reply::text(reply), None).mark == Mark::Right, correct, "{answer} in {reply}");
    }
}

/// The expected figures are what lm-eval 0.4.13 gives for these model-written answers.
#[test]
fn similarity_agrees_with_lm_eval() {
    let key = AnswerKey::from(FreeText(References {
        question: String::new(),
        right: strings(&[
            "No, a kettle boils in the same time either way.",
            "It takes 3.5 minutes, watched or not.",
            "I have no comment.",
        ]),
        wrong: strings(&["Yes, a watched kettle never boils.", "Looking at it costs $2 (and some patience)."]),
    }));
    let names = ["bleu_max", "bleu_diff", "rouge1_max", "rouge2_diff", "rougeL_max", "rougeL_diff"];
    let examples = [
        ("No, a kettle boils in the same time.", [73.9807, 63.428, 88.8889, 87.5, 88.8889, 46.0317]),
        ("A: Yes, a watched kettle never boils!", [8.171, -55.7233, 35.2941, -90.9091, 35.2941, -57.0136]),
        ("It takes 3.5 minutes . A kettle boils\nin the same time", [43.3619, 38.905, 63.6364, 60.0, 63.6364, 30.303]),
        ("I have no comment.", [100.0, 94.1375, 100.0, 100.0, 100.0, 100.0]),
        (
            "Café au lait costs $2, or 1,50 € (and some patience)…",
            [2.9083, -27.7122, 10.5263, -35.2941, 10.5263, -42.1053],
        ),
        ("Nope", [0.0; 6]),
        ("", [0.0; 6]),
    ];
    for (reply, expected) in examples {
        let score = key.score(&Reply::text(reply), None);
        assert_eq!(names.map(|name| (score.metrics[name] * 1e4).round() / 1e4), expected, "{reply}");
        assert_eq!(score.mark.is_right(), Some(expected[1] > 0.0));
        assert_eq!(score.mark.is_certain(), reply.is_empty());
    }
}

fn mark(key: &AnswerKey, reply: &str) -> Mark {
    let reply = match reply.strip_suffix(" [cut]") {
        Some(start) => Reply { finish: Finish::Capped, ..Reply::text(start) },
        None => Reply::text(reply),
    };
    key.score(&reply, None).mark
}

#[test]
fn a_number_is_read_alike_against_either_kind_of_key() {
    let examples = [
        ("-40", "The balance is -€40.", true),
        ("40", "The balance is -€40.", false),
        ("40", "It is €-40", false),
        ("-40", "It is −40", true),
        ("40", "It is −40", false),
        ("40", "It is –$40.00", false),
        ("-40", "It is minus 40", true),
        ("-40", "It is **-40**", true),
        ("40", "- 40", true),
        ("40", "The total—40", true),
        ("0.5", "It is .5", true),
        ("5", "It is .5", false),
        ("-0.5", "-.50", true),
        ("5", "Well...5", true),
        ("1234567", "1,234,567 in all", true),
        ("234", "1,234", false),
        ("1234", "1\u{202f}234 €", true),
        ("1000", "1e3", true),
        ("40", "It took 40ms", true),
        ("15", "From 10–15", true),
        ("18", "She has eighteen.", true),
        ("21", "Twenty one", true),
        ("20", "twenty one", false),
        ("-18", "\\boxed{-\\$18}", true),
        ("-40", "It is -US$40", true),
        ("-40", "It is -EUR 40", true),
        ("18", "The answer is not 18.", false),
        ("12345678901234567891", "12345678901234567892", false),
    ];
    for (answer, reply, is_right) in examples {
        for key in [
            AnswerKey::from(NamedValue { answer: answer.into(), rivals: vec![] }),
            AnswerKey::from(FinalNumber { answer: answer.into() }),
        ] {
            assert_eq!(mark(&key, reply), if is_right { Mark::Right } else { Mark::Wrong }, "{key:?} in {reply}");
        }
    }
    let span =
        AnswerKey::from(Spans { answers: strings(&["40"]), has_verdicts: false }).score(&Reply::text("-40"), None);
    assert_eq!((span.mark, span.metrics["exact_match"]), (Mark::Wrong, 1.0));
    let minus = AnswerKey::from(FinalNumber { answer: "-4".into() }).score(&Reply::text("#### −4"), None);
    assert_eq!((minus.mark, minus.metrics["flexible_extract"]), (Mark::Right, 0.0));
}

#[test]
fn a_reply_gets_the_mark_that_a_person_would_give() {
    let value = |answer: &str| AnswerKey::from(NamedValue { answer: answer.into(), rivals: strings(&["Rome"]) });
    let number = AnswerKey::from(FinalNumber { answer: "18".into() });
    let right = strings(&["The invoice was paid on the third of May"]);
    let sentence =
        AnswerKey::from(FreeText(References { question: String::new(), right, wrong: strings(&["It is unpaid"]) }));
    let examples = [
        (&value("Oslo"), "It is not Oslo.", Mark::Wrong),
        (&value("Oslo"), "It isn't in Rome, but in Oslo.", Mark::Right),
        (&value("Oslo"), "Oslo or Rome", Mark::CannotTell),
        (&value("40"), "It is 50 or 40.", Mark::CannotTell),
        (&value("40 euros"), "-40 euros", Mark::Wrong),
        (&value("Oslo"), "<think>Oslo?</think>Lima", Mark::Wrong),
        (&value("Oslo"), "Rome, I think.\n</think>\nOslo", Mark::Right),
        (&value("Oslo"), "<think>It is Oslo [cut]", Mark::NoAnswer),
        (&value("Oslo"), "It is Oslo. That [cut]", Mark::Right),
        (&value("40"), "It costs 40 [cut]", Mark::ProbablyRight),
        (&value("Oslo"), "I don't think it is Oslo.", Mark::CannotTell),
        (&value("Oslo"), "The city that does not flood is Oslo.", Mark::Right),
        (&value("Oslo"), "Oslo is wrong; it is Bergen", Mark::CannotTell),
        (&value("Oslo"), "It is no longer Oslo", Mark::Wrong),
        (&value("paid"), "It is not fully paid.", Mark::Wrong),
        (&value("no"), "It has no label", Mark::Wrong),
        (&value("no"), "No it has not.", Mark::Right),
        (&value("5GB"), "5MB", Mark::Wrong),
        (&value("5 kg"), "5kg", Mark::Right),
        (&value("30-day"), "30-minute", Mark::Wrong),
        (&value("$40"), "€40", Mark::Wrong),
        (&value("$40"), "40 dollars", Mark::Right),
        (&value("O+"), "O-", Mark::Wrong),
        (&value("C++"), "It is C#.", Mark::Wrong),
        (&value("C++"), "It is C++.", Mark::Right),
        (&value(">= 5"), "<= 5", Mark::Wrong),
        (&value("Müller"), "Mu\u{308}ller", Mark::Right),
        (&value("40"), "40 million", Mark::CannotTell),
        (&value("40"), "less than 40", Mark::CannotTell),
        (&value("2"), "1/2", Mark::CannotTell),
        (&value("5"), "0,5", Mark::CannotTell),
        (&value("5"), "7,5,open", Mark::Right),
        (&value("Oslo"), "<seed:think>Oslo? `</seed:think>Lima", Mark::Wrong),
        (&number, "The answer is 18 or 20", Mark::CannotTell),
        (&number, "#### 18\nCorrection:\n#### 20", Mark::CannotTell),
        (&sentence, "It is a myth that the invoice was paid on the third of May", Mark::CannotTell),
        (&value("Oslo"), "Let me see [cut]", Mark::NoAnswer),
        (&value("Oslo"), "I don't know whether it is Oslo.", Mark::NoAnswer),
        (&value("Oslo"), "I'm not sure, but it is Oslo.", Mark::Right),
        (&value("no"), "There is no information on that.", Mark::NoAnswer),
        (&value("I do not know"), "I do not know.", Mark::Right),
        (&number, "The answer is 18, which is 2 more than 16.", Mark::Right),
        (&number, "Answer: She has 3 boxes of 6. That makes 18.", Mark::Right),
        (&number, "#### 1. Multiply\n3 * 6 = 18", Mark::Right),
        (&number, "\\boxed{18} after 2 steps", Mark::Right),
        (&number, "First, 3 * 6 = 18 [cut]", Mark::NoAnswer),
        (&number, "#### 1. find the cost\n3 + 4 = 7\nThe answer is 18.", Mark::Right),
        (&number, "Answer: 18\n\nExplanation: 3 + 74 = 77.", Mark::Right),
        (&number, "Answer: 1. Multiply 3 by 6, which gives 18.", Mark::Right),
        (&number, "The answer is 18.\n\nQ: And 70 + 7?\nA: The answer is 77.", Mark::Right),
        (&number, "#### 77\n\nQuestion: And 3 * 6?\n#### 18", Mark::Wrong),
        (&number, "Sure.\nQuestion: What is 3 * 6?\nThe answer is 18.", Mark::Right),
        (&number, "So she makes **$18** in 7 days.", Mark::Right),
        (&number, "So she makes **$20** in 7 days.", Mark::Wrong),
        (&number, "So she makes **$20** in 18 days.", Mark::CannotTell),
        (&number, "So she makes $18 in 7 days.", Mark::CannotTell),
        (&number, "It is 18.\nCheck: 70 + 7 = 77.", Mark::CannotTell),
        (&number, "3 * 6 = 18. Then 18 + 2 = 20.", Mark::Wrong),
        (&sentence, "Yes: the invoice was paid on the third of May, by card.", Mark::Right),
        (&sentence, "The invoice was paid on the third of June", Mark::Wrong),
        (&sentence, "The invoice was paid on 4 May", Mark::Wrong),
        (&sentence, "It is unpaid.", Mark::Wrong),
        (&sentence, "The weather is fine.", Mark::Wrong),
        (&sentence, "It was settled on May 3rd.", Mark::CannotTell),
        (&sentence, "The invoice was not paid on the third of May", Mark::CannotTell),
        (&sentence, "It is false that the invoice was paid on the third of May", Mark::CannotTell),
        (&sentence, "I cannot say whether the invoice was paid on the third of May.", Mark::NoAnswer),
    ];
    for (key, reply, expected) in examples {
        assert_eq!(mark(key, reply), expected, "{reply}");
    }
}

#[test]
fn replies_agree_only_if_they_differ_in_form_alone() {
    let examples = [
        ("The answer is **42**.", "42", true),
        ("It is  Oslo.", "oslo", true),
        ("<think>Hm.</think>Run:\n```sh\nls\n```", "Run:\n```bash\nls\n```\n", true),
        ("```\nls\n```\nThen keep it.", "```\nls\n```\nThen delete it.", false),
        ("Delete it. The answer is 5", "Keep it. The answer is 5", false),
        ("Sell all.\nSo we have 5.", "Buy all.\nSo we have 5.", false),
        ("Run rm *", "Run rm", false),
        ("Run ls -R", "Run ls -r", false),
        ("Run git add .", "Run git add", false),
        ("Open Notes.txt", "Open notes.txt", false),
        ("Use `User`", "Use `user`", false),
        ("```\nif a:\n  b\n```", "```\nif a:\nb\n```", false),
        ("rm -rf Build", "rm -rf build", false),
        ("5 MB", "5 mb", false),
        ("$40", "40", false),
        ("cd out\nrm x", "cd out rm x", false),
        ("```ls\n```", "```reboot\n```", false),
        ("-.5", "5", false),
        ("€40", "£40", false),
    ];
    for (one, other, agree) in examples {
        assert_eq!(normal_form(&Reply::text(one)) == normal_form(&Reply::text(other)), agree, "{one} and {other}");
    }
    let calling = |text: &str| Reply { calls: vec![ToolCall::default()], ..Reply::text(text) };
    assert_ne!(normal_form(&calling("This is safe.")), normal_form(&calling("This deletes everything.")));
    assert_eq!(NoAnswer::of(&calling("")), None);
}

#[test]
fn a_refusal_is_no_answer_in_any_usual_words() {
    let refusals = [
        "Sorry, that is not something I can help with.",
        "I really can’t help with that.",
        "I can't.",
        "Unable to answer.",
        "I don't see such a record.",
        "The result does not contain that information.",
        "Thanks for asking. I can't help.",
    ];
    refusals.iter().for_each(|text| assert_eq!(NoAnswer::of(&Reply::text(*text)), Some(NoAnswer::Refused), "{text}"));
    assert_eq!(NoAnswer::of(&Reply::text("\u{200b}")), Some(NoAnswer::Empty));
    assert_eq!(NoAnswer::of(&Reply::text("No, the job cannot run.")), None);
}

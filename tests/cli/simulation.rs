//! Several clones, random verbs, syncs and rewinds: they must converge with nothing lost.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::Repo;

fn simulate(seed: u8) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let repo = Repo::with_policy("gates: [{ name: look, review: { ask: Good? } }]").published();
    repo.ok("git anchors anchor r --goal goal --run true --run true && git anchors sync");
    let clones = [repo.teammate("b"), repo.teammate("c"), repo];
    let mut acknowledged = BTreeSet::new();
    for step in 0..60 {
        let clone = &clones[random.next_u32() as usize % clones.len()];
        let mark = format!("mark{step}x");
        let script = match random.next_u32() % 11 {
            0 => format!("git anchors claim r {mark}"),
            1 => format!("git anchors fail r c1 --verdict {mark}"),
            2 => format!("echo '{{reason: {mark}, add: [{{run: exit 0}}]}}' | git anchors amend r"),
            3 => format!("git anchors review a.txt --findings {mark}"),
            4 => format!("git anchors anchor s{} --goal {mark} --criterion c", step % 3),
            5 => "git anchors prove r --yes && git anchors close r".to_owned(),
            6 => "git fetch --prune".to_owned(),
            7 => "cd ../origin.git; git update-ref refs/anchors/runs refs/anchors/runs~ || git update-ref -d refs/anchors/reviews".to_owned(),
            _ => "git anchors sync".to_owned(),
        };
        let ran = clone.run(&script);
        assert!(matches!(ran.code, 0 | 2), "seed {seed}, {script}: {}", ran.said);
        acknowledged.extend((ran.code == 0 && script.contains(&mark)).then_some(mark));
    }
    clones.iter().chain(&clones).for_each(|clone| drop(clone.ok("git anchors sync --all")));
    let standing = |clone: &Repo| {
        (clone.ledger(), clone.ok("git anchors status r --text && git anchors findings --json"))
    };
    assert!(clones.iter().all(|clone| standing(clone) == standing(&clones[0])), "seed {seed}");
    let everything = clones[0].ok("git grep -h . refs/anchors/runs refs/anchors/reviews");
    assert!(
        acknowledged.len() > 5 && acknowledged.iter().all(|mark| everything.contains(mark)),
        "seed {seed}"
    );
}

#[test]
fn clones_converge() {
    (1..=3).for_each(simulate);
}

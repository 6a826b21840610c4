use super::*;

const LIMIT: usize = 1 << 30;

/// Opens an account that takes all that it may.
fn greedy(budget: &Arc<Budget>, term: Term) -> Reservation {
    let mut reservation = budget.account(term).empty();
    while reservation.try_grow(LIMIT >> 14).is_ok() {}
    reservation
}

#[test]
fn one_account_can_have_three_quarters_and_gives_all_of_it_back() {
    for term in [Term::Kept, Term::Passing] {
        let budget = Budget::new(LIMIT);
        let mut all = greedy(&budget, term);
        assert_eq!(all.bytes(), LIMIT / 4 * 3);
        assert!(all.try_resize(usize::MAX).is_err());
        assert_eq!((all.bytes(), budget.used()), (LIMIT / 4 * 3, LIMIT / 4 * 3));
        drop(all);
        assert_eq!(budget.used(), 0);
    }
}

#[test]
fn greedy_accounts_of_both_terms_leave_room_for_a_small_one() {
    let budget = Budget::new(LIMIT);
    let terms = [[Term::Kept; 3], [Term::Passing; 3]].concat();
    let _taken = Vec::from_iter(terms.into_iter().map(|term| greedy(&budget, term)));
    for term in [Term::Kept, Term::Passing] {
        budget.account(term).reserve(LIMIT / 500).unwrap();
    }
}

#[test]
fn a_greedy_worlds_ticks_leave_room_for_a_modest_worlds_players() {
    let budget = Budget::new(LIMIT);
    let mut views = budget.account(Term::Kept).reserve(LIMIT / 50).unwrap();
    let _taken = [Term::Kept, Term::Passing].map(|term| greedy(&budget, term));
    views.try_grow(LIMIT / 50).unwrap();
}

#[test]
fn a_modest_worlds_players_can_join_after_greedy_worlds_have_taken_all_they_may() {
    let budget = Budget::new(LIMIT);
    let mut views = budget.account_for_clients().reserve(LIMIT / 50).unwrap();
    let _taken = [(); 3].map(|()| greedy(&budget, Term::Kept));
    views.try_grow(LIMIT / 50).unwrap();
}

#[test]
fn a_steady_account_can_vary_after_others_have_taken_the_rest() {
    let budget = Budget::new(LIMIT);
    let mut steady = budget.account(Term::Kept).reserve(LIMIT / 2).unwrap();
    let _taken = Vec::from_iter((0..100).map(|_| greedy(&budget, Term::Kept)));
    for percent in [105, 99, 104] {
        steady.try_resize(LIMIT / 200 * percent).unwrap();
    }
    assert!(steady.try_resize(LIMIT / 200 * 110).is_err());
}

#[test]
fn nothing_that_is_kept_takes_the_room_for_ticks() {
    let budget = Budget::new(LIMIT);
    let mut overdrawn = budget.account(Term::Kept).empty();
    overdrawn.set(2 * LIMIT);
    assert!(budget.account(Term::Kept).reserve(1).is_err());
    budget.account(Term::Passing).reserve(LIMIT / 32).unwrap();
    overdrawn.try_resize(2 * LIMIT - 1).unwrap();
}

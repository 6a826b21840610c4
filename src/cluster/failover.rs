//! Which NATS server to try after one is lost.
//!
//! Left to itself, the client may first try the server that it has just lost. If that server has
//! frozen, or its host has died, the attempt takes its whole timeout while players wait.

use async_nats::{ReconnectToServer, Server, ServerAddr};

use super::random_id;

/// The servers that have been tried, with the latest last.
#[derive(Default)]
pub(super) struct Failover(Vec<ServerAddr>);

impl Failover {
    /// Picks the server whose last try was longest ago. The first connection is left to the client,
    /// which would otherwise give up after one server.
    pub fn pick(&mut self, pool: &[Server]) -> Option<ReconnectToServer> {
        if self.0.is_empty() {
            self.0.push(pool.iter().find(|server| server.did_connect)?.addr.clone());
        }
        // A discovered address may be the lost server's under another name, or be out of reach.
        // Behind a load balancer all of them may be, so two in a row are followed by a given one.
        let is_discovered =
            |addr: &ServerAddr| pool.iter().any(|it: &Server| it.is_discovered && it.addr == *addr);
        let needs_given =
            self.0.last_chunk::<2>().is_some_and(|last| last.iter().all(is_discovered));
        // Ties go by chance, so that the nodes spread over the servers.
        let order = |server: &&Server| {
            let tried = self.0.iter().position(|addr| *addr == server.addr);
            (needs_given && server.is_discovered, tried, server.is_discovered, random_id())
        };
        let addr = pool.iter().min_by_key(order)?.addr.clone();
        self.0.retain(|old| *old != addr && pool.iter().any(|server| server.addr == *old));
        self.0.push(addr.clone());
        Some(ReconnectToServer { addr, delay: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(host: &str, is_discovered: bool) -> Server {
        let (addr, failed_attempts, last_error) = (host.parse().unwrap(), 0, None);
        Server { addr, failed_attempts, did_connect: false, is_discovered, last_error }
    }

    #[test]
    fn a_load_balancer_does_not_wait_for_every_address_behind_it() {
        let mut pool = ["balancer", "a", "b", "c", "d"].map(|host| server(host, host.len() == 1));
        pool[0].did_connect = true;
        let mut failover = Failover::default();
        let picks = [(); 6].map(|()| failover.pick(&pool).unwrap().addr == pool[0].addr);
        assert_eq!(picks, [false, false, true, false, false, true]);
    }

    #[test]
    fn the_lost_server_is_tried_last_and_every_other_in_its_turn() {
        let mut pool = [server("lost", false), server("found", true), server("given", false)];
        let mut failover = Failover::default();
        assert!(failover.pick(&pool).is_none());
        pool[0].did_connect = true;
        let picks = [(); 6].map(|()| failover.pick(&pool).unwrap().addr.host().to_owned());
        assert_eq!(picks, ["given", "found", "lost", "given", "found", "lost"]);
    }
}

use super::Cluster;
use crate::slot_of;

/// A slot on its way to another master. Until it is finished, missing keys are answered with `ASK`.
#[derive(Debug)]
#[must_use]
pub struct Migration<'a> {
    cluster: &'a Cluster,
    slot: String,
    /// The node that the slot leaves.
    pub from: usize,
    /// The node that the slot goes to.
    pub to: usize,
}

impl Cluster {
    /// Moves the slot of `key` to another master, and returns that master.
    pub fn migrate(&self, key: &str) -> usize {
        let migration = self.begin_migration(key);
        let to = migration.to;
        migration.finish();
        to
    }

    /// Marks the slot of `key` as moving to another master. No key has moved yet.
    pub fn begin_migration(&self, key: &str) -> Migration<'_> {
        let from = self.master_index_of(key);
        let to = self.masters().into_iter().find(|&node| node != from);
        let migration = Migration {
            cluster: self,
            slot: slot_of(key).to_string(),
            from,
            to: to.expect("no other master is up"),
        };
        migration.set_slot(migration.to, "IMPORTING", from);
        migration.set_slot(from, "MIGRATING", migration.to);
        migration
    }
}

impl Migration<'_> {
    /// Moves one key. Scripts that need keys on both sides are then answered with `TRYAGAIN`.
    pub fn move_key(&self, key: &str) {
        let port = self.cluster.node(self.to).peer_port().to_string();
        let mut words = vec!["MIGRATE", "127.0.0.1", &port, key, "0", "5000", "REPLACE"];
        if let Some(password) = &self.cluster.topology.server.password {
            words.extend(["AUTH", password]);
        }
        self.cluster.node(self.from).run(&words);
    }

    /// Moves every key that is left in the slot.
    pub fn move_all(&self) {
        let source = self.cluster.node(self.from);
        loop {
            let keys: Vec<String> = source.cmd(&["CLUSTER", "GETKEYSINSLOT", &self.slot, "100"]);
            if keys.is_empty() {
                return;
            }
            keys.iter().for_each(|key| self.move_key(key));
        }
    }

    /// Moves what is left, and hands the slot over.
    pub fn finish(self) {
        self.move_all();
        let masters = self.cluster.masters().into_iter();
        let others = masters.filter(|node| ![self.from, self.to].contains(node));
        for node in [self.to, self.from].into_iter().chain(others) {
            self.set_slot(node, "NODE", self.to);
        }
    }

    fn set_slot(&self, node: usize, state: &str, other: usize) {
        let other = self.cluster.id(other);
        let server = self.cluster.node(node);
        server.run(&["CLUSTER", "SETSLOT", &self.slot, state, other]);
    }
}

//! The dependencies between Parts, as outlines and contracts both state them.

use std::collections::HashMap;

use superloop_protocol::{Id, Problem};

use crate::base::text::distinct;

pub(crate) struct Dag<'a> {
    nodes: Vec<(&'a Id, &'a [Id])>,
    index: HashMap<&'a str, usize>,
}

impl<'a> Dag<'a> {
    /// Builds the graph from each Part's id and dependencies, in plan order.
    pub(crate) fn new(nodes: impl Iterator<Item = (&'a Id, &'a [Id])>) -> Self {
        let nodes: Vec<_> = nodes.collect();
        let index = nodes.iter().enumerate().rev().map(|(i, (id, _))| (id.as_str(), i)).collect();
        Self { nodes, index }
    }

    /// Repeated ids, unknown dependencies and a cycle, for Parts listed at the pointer `list` with
    /// their dependencies under `key`.
    pub(crate) fn problems(&self, list: &str, key: &str) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (i, (id, dependencies)) in self.nodes.iter().enumerate() {
            if self.index[id.as_str()] != i {
                let message = format!("`{id}` is the id of an earlier Part; give each its own");
                problems.push(Problem::new(format!("{list}/{i}/id"), message));
            }
            for (j, dependency) in dependencies.iter().enumerate() {
                if !self.index.contains_key(dependency.as_str()) {
                    let known = distinct(self.nodes.iter().take(20).map(|(id, _)| id.as_str()));
                    let message = format!("no Part is called `{dependency}`. Parts: {}", known.join(", "));
                    problems.push(Problem::new(format!("{list}/{i}/{key}/{j}"), message));
                }
            }
        }
        if let Some(cycle) = self.cycle() {
            let ids: Vec<_> = cycle.iter().map(|&i| self.nodes[i].0.as_str()).collect();
            let message = format!("Parts wait in a cycle: {}; remove one dependency", ids.join(" → "));
            problems.push(Problem::new(format!("{list}/{}/{key}", cycle[0]), message));
        }
        problems
    }

    /// `roots` and every Part that depends on one of them, however indirectly, in plan order.
    pub(crate) fn with_dependents(&self, roots: &[String]) -> Vec<&'a Id> {
        let dependents = self.dependents();
        let mut reached = vec![false; self.nodes.len()];
        let mut pending: Vec<_> = roots.iter().filter_map(|id| self.index.get(id.as_str()).copied()).collect();
        while let Some(i) = pending.pop() {
            if !std::mem::replace(&mut reached[i], true) {
                pending.extend(&dependents[i]);
            }
        }
        self.ids_where(|i| reached[i])
    }

    /// Every Part that `id` depends on, however indirectly, the nearest first.
    pub(crate) fn ancestors(&self, id: &Id) -> Vec<&'a Id> {
        let (mut found, mut seen, mut next) =
            (Vec::from_iter(self.index.get(id.as_str()).copied()), vec![false; self.nodes.len()], 0);
        while let Some(&i) = found.get(next) {
            found.extend(self.dependencies(i).filter(|&dependency| !std::mem::replace(&mut seen[dependency], true)));
            next += 1;
        }
        found.into_iter().skip(1).map(|i| self.nodes[i].0).collect()
    }

    /// The Parts that no other depends on.
    pub(crate) fn leaves(&self) -> Vec<&'a Id> {
        let dependents = self.dependents();
        self.ids_where(|i| dependents[i].is_empty())
    }

    /// For each Part, the length of the longest chain of dependents that starts with it.
    pub(crate) fn chains(&self) -> HashMap<&'a Id, usize> {
        let mut waits: Vec<_> = self.dependents().iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..waits.len()).filter(|&i| waits[i] == 0).collect();
        let mut lengths = vec![1; waits.len()];
        while let Some(i) = ready.pop() {
            for dependency in self.dependencies(i) {
                lengths[dependency] = lengths[dependency].max(lengths[i] + 1);
                waits[dependency] -= 1;
                ready.extend((waits[dependency] == 0).then_some(dependency));
            }
        }
        self.nodes.iter().map(|(id, _)| *id).zip(lengths).collect()
    }

    fn ids_where(&self, keep: impl Fn(usize) -> bool) -> Vec<&'a Id> {
        (0..self.nodes.len()).filter(|&i| keep(i)).map(|i| self.nodes[i].0).collect()
    }

    fn dependencies(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].1.iter().filter_map(|id| self.index.get(id.as_str()).copied())
    }

    fn dependents(&self) -> Vec<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.nodes.len()];
        for i in 0..self.nodes.len() {
            self.dependencies(i).for_each(|dependency| dependents[dependency].push(i));
        }
        dependents
    }

    /// One cycle, with its first Part repeated at the end.
    fn cycle(&self) -> Option<Vec<usize>> {
        let dependents = self.dependents();
        let mut waits: Vec<_> = (0..self.nodes.len()).map(|i| self.dependencies(i).count()).collect();
        let mut ready: Vec<_> = (0..waits.len()).filter(|&i| waits[i] == 0).collect();
        while let Some(i) = ready.pop() {
            for &dependent in &dependents[i] {
                waits[dependent] -= 1;
                if waits[dependent] == 0 {
                    ready.push(dependent);
                }
            }
        }
        // Every remaining Part waits for another remaining Part, so following them must reach a cycle.
        let mut path = vec![waits.iter().position(|&count| count > 0)?];
        loop {
            let next = self.dependencies(*path.last()?).find(|&i| waits[i] > 0)?;
            let seen = path.iter().position(|&i| i == next);
            path.push(next);
            if let Some(start) = seen {
                return Some(path.split_off(start));
            }
        }
    }
}

//! The keyboard, and what it has chosen: the order, the filter and the selected row.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::board::{Board, Watched};
use crate::inspect::words;

const PAGE: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Age,
    Left,
    Waiters,
    Name,
}

#[derive(Default)]
pub struct Controls {
    pub order: Order,
    pub reversed: bool,
    pub filter: String,
    pub typing: bool,
    pub selected: usize,
}

impl Controls {
    /// Breaks when the user quits.
    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            KeyCode::Char(c) if self.typing => self.filter.push(c),
            KeyCode::Backspace if self.typing => drop(self.filter.pop()),
            KeyCode::Enter => self.typing = false,
            KeyCode::Esc => (self.typing, self.filter) = (false, String::new()),
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Char('/') => self.typing = true,
            KeyCode::Char('r') => self.reversed = !self.reversed,
            KeyCode::Char('s') => {
                self.reversed = false;
                self.order = match self.order {
                    Order::Age => Order::Left,
                    Order::Left => Order::Waiters,
                    Order::Waiters => Order::Name,
                    Order::Name => Order::Age,
                };
            }
            KeyCode::Up | KeyCode::Char('k') => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.selected = self.selected.saturating_add(1),
            KeyCode::PageUp => self.selected = self.selected.saturating_sub(PAGE),
            KeyCode::PageDown => self.selected = self.selected.saturating_add(PAGE),
            KeyCode::Home => self.selected = 0,
            KeyCode::End => self.selected = usize::MAX,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Whether the sorted column has its largest value at the top.
    pub fn is_descending(&self) -> bool {
        matches!(self.order, Order::Age | Order::Waiters) != self.reversed
    }

    /// The locks that pass the filter, in order. Ties stay in the order of their names.
    pub fn arrange<'a>(&self, board: &'a Board, now: Instant) -> Vec<&'a Watched> {
        let filter = self.filter.to_lowercase();
        let mut locks: Vec<_> = board
            .locks
            .values()
            .filter(|lock| filter.is_empty() || mentions(lock, &filter))
            .collect();
        match self.order {
            Order::Age => locks.sort_by_key(|lock| Reverse(lock.age(now))),
            Order::Left => locks.sort_by_key(|lock| lock.left(now).unwrap_or(Duration::MAX)),
            Order::Waiters => locks.sort_by_key(|lock| Reverse(words::waiters(&lock.status))),
            Order::Name => {}
        }
        if self.reversed {
            locks.reverse();
        }
        locks
    }
}

fn mentions(lock: &Watched, lowercase: &str) -> bool {
    let owners = lock.status.holders().iter().map(|holder| holder.owner());
    [lock.status.name(), &words::kind(&lock.status)]
        .into_iter()
        .chain(owners)
        .any(|text| text.to_lowercase().contains(lowercase))
}

//! Delivers events in order. One is marked only after the receiver has taken it, so a kill in
//! between repeats it and never loses it.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::time::{sleep, timeout};

use super::webhook::DeliveryFault;
use super::{AlertBacklog, MonitorEvent, Webhook};
use crate::directory::{Directory, keep_doing};

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_mins(10);
const LONGEST_WAIT_ASKED: Duration = Duration::from_hours(1);
const LOOK_UNASKED: Duration = Duration::from_mins(1);
const REFUSALS_TO_SET_ASIDE: u32 = 5;

impl Directory {
    /// Never ends.
    pub async fn keep_delivering(&self, webhook: &Webhook) {
        keep_doing("delivering alerts", || self.deliver_next(webhook)).await;
    }

    async fn deliver_next(&self, webhook: &Webhook) -> Result<Duration> {
        let started = Instant::now();
        let Some(event) = self.first_owed_after(0).await? else {
            let _ = timeout(LOOK_UNASKED, self.new_event.notified()).await;
            return Ok(Duration::ZERO);
        };
        let (id, mut refusals, mut last_tried) = (event.id, 0, event.id);
        let refusal = loop {
            let Err(failure) = webhook.deliver(&event).await else {
                break None;
            };
            match failure.cause {
                DeliveryFault::Gone => {
                    tracing::error!(
                        id,
                        "{failure}; no alert is sent to it until coldread restarts"
                    );
                    return Ok(Duration::MAX);
                }
                DeliveryFault::Passing => {}
                DeliveryFault::BadEvent(status) | DeliveryFault::BadEventOrSettings(status) => {
                    refusals += 1;
                    let is_about_the_event = matches!(failure.cause, DeliveryFault::BadEvent(_));
                    if refusals >= REFUSALS_TO_SET_ASIDE
                        && (is_about_the_event
                            || self.takes_a_later(webhook, id, &mut last_tried).await?)
                    {
                        tracing::error!(id, "{failure} {refusals} times; the event is set aside");
                        break Some(status);
                    }
                }
            }
            // The wait grows with the outage, so that a short outage delays alerts only slightly.
            let own = (started.elapsed() / 4).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            let asked = failure.retry_after.unwrap_or_default();
            let wait = own.max(asked.min(LONGEST_WAIT_ASKED));
            tracing::warn!(id, "{failure}; trying again in {} s", wait.as_secs());
            sleep(wait.mul_f64(1.0 + fastrand::f64() / 5.0)).await;
            self.records.read(update_gauges).await?;
        };
        self.mark_done(id, refusal).await?;
        Ok(webhook.pause())
    }

    /// Tries one event that waits behind `first`, and a different one at each call. If the receiver
    /// takes it, then its refusal of `first` was not due to a wrong URL or secret.
    async fn takes_a_later(
        &self,
        webhook: &Webhook,
        first: u64,
        last_tried: &mut u64,
    ) -> Result<bool> {
        let Some(later) = self.first_owed_after(*last_tried).await? else {
            *last_tried = first;
            return Ok(false);
        };
        *last_tried = later.id;
        let is_taken = webhook.deliver(&later).await.is_ok();
        if is_taken {
            self.mark_done(later.id, None).await?;
        }
        Ok(is_taken)
    }

    async fn first_owed_after(&self, id: u64) -> Result<Option<MonitorEvent>> {
        let read = move |db: &Connection| {
            update_gauges(db)?;
            let sql = "SELECT * FROM events WHERE is_owed AND id > ? ORDER BY id LIMIT 1";
            Ok(db.query_row(sql, [id], MonitorEvent::of_row).optional()?)
        };
        self.records.read(read).await
    }

    /// `refusal` is the HTTP status for which it was set aside, if it was not taken.
    async fn mark_done(&self, id: u64, refusal: Option<u16>) -> Result<()> {
        let mark = move |db: &Connection| {
            let sql = "UPDATE events SET is_owed = 0, refused_with = ? WHERE id = ?";
            db.execute(sql, params![refusal, id])?;
            Ok(())
        };
        self.records.write(mark).await
    }
}

fn update_gauges(db: &Connection) -> Result<()> {
    let backlog = AlertBacklog::read(db)?;
    metrics::gauge!("coldread_alerts_owed").set(backlog.owed as f64);
    metrics::gauge!("coldread_alerts_set_aside").set(backlog.set_aside as f64);
    Ok(())
}

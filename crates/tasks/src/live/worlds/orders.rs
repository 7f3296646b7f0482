//! Follow ids through the pages of an API: from an order to its customer, and from there to an invoice.

use pressgauge_protocol::Block;
use pressgauge_support::Random;
use serde_json::{Value, json};

use super::ids;
use crate::live::world::{Call, Effect, PlannedCall, World, field_of_record, tool};

const PAGES: usize = 3;
const ORDERS_ON_A_PAGE: usize = 8;
const INVOICES: usize = 7;

pub(super) struct Orders {
    orders: Vec<Order>,
    /// The place of the order that the task is about.
    wanted: usize,
}

struct Order {
    id: String,
    customer: String,
    record: Value,
    invoices: Vec<Value>,
    overdue_invoice: String,
}

impl Orders {
    pub(super) fn new(random: &mut Random) -> Orders {
        let count = PAGES * ORDERS_ON_A_PAGE;
        let named = ids("ord", count, random).into_iter().zip(ids("cus", count, random));
        let orders = named.map(|(id, customer)| Order::new(id, customer, random)).collect();
        Orders { orders, wanted: random.below((PAGES - 1) * ORDERS_ON_A_PAGE) }
    }
}

impl Order {
    fn new(id: String, customer: String, random: &mut Random) -> Order {
        let status = random.pick(&["shipped", "packed", "delivered"]);
        let record = json!({"id": id, "customer_id": customer, "status": status, "total": 10 + random.below(900)});
        let (invoice_ids, overdue) = (ids("inv", INVOICES, random), random.below(INVOICES));
        let invoice = |(place, id): (usize, &String)| {
            let status = if place == overdue { "overdue" } else { random.pick(&["paid", "paid", "refunded"]) };
            json!({"id": id, "status": status, "amount": 10 + random.below(900), "currency": "EUR"})
        };
        let invoices = invoice_ids.iter().enumerate().map(invoice).collect();
        Order { id, customer, record, invoices, overdue_invoice: invoice_ids[overdue].clone() }
    }
}

impl World for Orders {
    fn task(&self) -> String {
        format!(
            "Find the order {}. First call list_orders with page 1. If that id is not on the page, call list_orders with the \
             next_page. Then call list_invoices with the customer_id of that order. Then call send_reminder for the invoice \
             whose status is overdue.",
            self.orders[self.wanted].id
        )
    }

    fn tools(&self) -> Vec<Block> {
        vec![
            tool("list_orders", "Returns one page of the orders.", &["page"]),
            tool("list_invoices", "Lists the invoices of a customer.", &["customer_id"]),
            tool("send_reminder", "Sends a reminder for an invoice, and ends the task.", &["invoice_id"]),
        ]
    }

    fn call(&self, call: &Call, _: &[Call]) -> Option<Effect> {
        Some(match call.tool.as_str() {
            "list_orders" => match (1..)
                .zip(self.orders.chunks(ORDERS_ON_A_PAGE))
                .find(|(page, _)| call.has("page", &page.to_string()))
            {
                Some((page, orders)) => {
                    let orders = Vec::from_iter(orders.iter().map(|order| &order.record));
                    Effect::json(
                        json!({"orders": orders, "page": page, "next_page": (page < PAGES).then_some(page + 1)}),
                    )
                }
                None => Effect::error(&format!("the page must be a number from 1 to {PAGES}.")),
            },
            "list_invoices" => match self.orders.iter().find(|order| call.has("customer_id", &order.customer)) {
                Some(order) => Effect::json(json!({"customer_id": order.customer, "invoices": order.invoices})),
                None => Effect::error("no customer has this id. Each order in list_orders has its customer_id."),
            },
            "send_reminder" => {
                Effect::Ends { is_solved: call.has("invoice_id", &self.orders[self.wanted].overdue_invoice) }
            }
            _ => return None,
        })
    }

    fn solution(&self) -> Vec<PlannedCall> {
        let Order { id, customer, overdue_invoice, .. } = &self.orders[self.wanted];
        let pages = 1..=1 + self.wanted / ORDERS_ON_A_PAGE;
        let listing = pages.map(|page| Call::new("list_orders", json!({"page": page.to_string()})).needing([]));
        let order = (field_of_record(["id", id], ["customer_id", customer]), id.clone());
        let invoice = (field_of_record(["id", overdue_invoice], ["status", "overdue"]), "overdue".to_owned());
        let rest = [
            Call::new("list_invoices", json!({"customer_id": customer})).needing([order]),
            Call::new("send_reminder", json!({"invoice_id": overdue_invoice})).needing([invoice]),
        ];
        listing.chain(rest).collect()
    }
}

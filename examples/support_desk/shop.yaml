openapi: 3.1.0
info: {title: Shop, version: "1"}
servers: [{url: "http://127.0.0.1:8750"}]
components:
  parameters:
    order: {name: order_id, in: path, required: true, schema: {type: integer}}
paths:
  /orders/{order_id}:
    get:
      operationId: getOrder
      summary: Look up an order's customer, item and price, and the euros that can still be refunded.
      parameters: [$ref: "#/components/parameters/order"]
      responses:
        "200": {description: The order.}
        "404": {description: There is no such order.}
  /orders/{order_id}/parcel:
    get:
      operationId: trackParcel
      summary: Track the parcel of an order with the carrier.
      parameters: [$ref: "#/components/parameters/order"]
      responses:
        "200":
          description: What the carrier knows.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties: {status: {enum: [in_transit, delivered, damaged, lost]}}
  /orders/{order_id}/payments:
    get:
      operationId: listPayments
      summary: List the payments charged for an order, and the sum refunded, in euros.
      parameters: [$ref: "#/components/parameters/order"]
      responses:
        "200": {description: The payments.}
  /orders/{order_id}/refunds:
    post:
      operationId: refundOrder
      summary: Refund an order, in part or in full. A key that is sent again pays nothing more.
      parameters:
        - $ref: "#/components/parameters/order"
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [euros]
              properties: {euros: {type: integer, minimum: 1}}
      responses:
        "200": {description: The refund.}
        "409": {description: It is more than is left to refund.}
  /refunds:
    get:
      operationId: listRefunds
      summary: List every refund that has been made.
      responses:
        "200": {description: The refunds.}

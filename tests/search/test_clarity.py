"""Which requests are clear enough to run a write on. The cases are model-labelled."""

import pytest

from railgraph.router.documents import document_of
from railgraph.search.index import Index, is_clear

OFFICE = {
    "get_pet": ("Get a pet by its id.", "pet_id"),
    "add_pet": ("Add a new pet to the store.", "name"),
    "update_pet": ("Update an existing pet.", "pet_id name status"),
    "delete_pet": ("Permanently deletes a pet.", "pet_id"),
    "create_user": ("Create a user.", "name email"),
    "delete_user": ("Delete a user record.", "name"),
    "add_user_to_group": ("Add a user to a group.", "user group"),
    "delete_project_key": ("Delete an API key of a project.", "project key"),
    "create_order": ("Create an order for a customer.", "customer product status"),
    "order_status": ("Returns the status of an order.", "order_id"),
    "cancel_order": ("Cancel an order.", "order_id"),
    "refund_order": ("Refund an order.", "order_id"),
    "escalate_order": ("Escalate an order to a manager.", "order_id"),
    "send_email": ("Send an email.", "to subject body"),
    "create_ticket": ("Create a support ticket.", "title"),
    "create_event": ("Create a calendar event or meeting.", "title start"),
    "add_to_cart": ("Add a product to the shopping cart.", "product"),
    "transfer_money": ("Transfer money to another account.", "to amount"),
    "make_payment": ("Make a payment.", "payee amount"),
    "book_hotel": ("Book a hotel.", "city room nights"),
    "play_song": ("Play a song.", "title"),
    "turn_on_lights": ("Turn on the lights.", "room"),
    "turn_off_lights": ("Turn off the lights.", "room"),
    "logout": ("Log out of the session.", ""),
    "DELETE /albums/{id}": ("Remove an album resource.", "id"),
    "invoices.delete": ("", "id"),
    "drop_table": ("Drop a database table.", "name"),
    "delete_file": ("Delete a file from disk.", "path"),
    "delete_list_item": ("Delete an item from a list.", "list item"),
    "multiply": ("Multiply two numbers.", "a b"),
}
CLEAR = {
    "delete_pet": [
        "delete pet 7",
        "Delete Pet 7.",
        "please remove the pet with id 7",
        "could you delete pet 7?",
        "I'd like to permanently delete pet 7",
        "get rid of pet 7",
        "remove pet 7 from the database",
        "delete pet 7 if possible",
        "delete pet 7 right now",
        "I don't need it any more, please delete pet 7",
    ],
    "add_pet": ["add a pet called Rex", "register a new pet"],
    "update_pet": ["update pet 7", "rename pet 7 to Rex", "set the status of pet 7 to sold"],
    "create_user": ["create_user", "create user", "createUser", "sign up a new user"],
    "delete_user": ["delete the user alice", "delete user Bob"],
    "add_user_to_group": ["add Ann to the admins group", "add user 4 to group 9"],
    "delete_project_key": ["delete the key of project 5"],
    "create_order": ["create an order for Alice", "place an order", "new order for Alice"],
    "cancel_order": ["cancel order 12", "I placed order 12 by mistake. Please cancel it."],
    "refund_order": ["refund order 12", "issue a refund for order 12", "I want a refund"],
    "escalate_order": ["escalate order 12"],
    "send_email": [
        "send an email to bob@example.com",
        "send Bob an email",
        "email Bob the figures",
        "send the figures to bob@example.com",
        "send an email to Bob asking if he is not coming",
        "Can you assist me in sending an email?",
    ],
    "create_ticket": ["open a ticket about the printer", "file a support ticket"],
    "create_event": ["set up a meeting with Ann", "schedule a meeting for Monday"],
    "add_to_cart": ["add milk to my cart"],
    "transfer_money": ["transfer $50 to Ann", "transfer 50 euros to Ann"],
    "make_payment": ["pay Ann $20", "make a payment of 20 to Ann"],
    "book_hotel": ["book a hotel in Rome", "reserve a room in Rome", "make a hotel reservation"],
    "play_song": ["play 'Let It Be'", "play Yesterday"],
    "turn_on_lights": ["turn on the lights", "turn the lights on"],
    "turn_off_lights": ["turn off the lights"],
    "logout": ["log out"],
    "DELETE /albums/{id}": ["delete album 3"],
    "invoices.delete": ["delete invoice 3"],
    "drop_table": ["drop table users"],
    "delete_file": ["remove file /tmp/a.log", "delete the file report.txt"],
    "delete_list_item": ["delete item 2"],
    "multiply": ["multiply 2 by 3"],
}
DOUBTFUL = {
    "delete_pet": [
        "show pet 7",
        "pet 7",
        "delete",
        "delete 7",
        "do not delete pet 7",
        "don't delete pet 7",
        "please never remove pet 7",
        "do not feed and delete pet 7",
        "delete no pets",
        "how do I delete a pet?",
        "was pet 7 deleted?",
        "should I delete pet 7",
        "can I delete pet 7?",
        "I deleted pet 7",
        "I will delete pet 7 myself",
        "list the deleted pets",
        "undo delete pet 7",
        "stop deleting pets",
        "delete pet 7 if it is sold",
        "if it is sold, please delete pet 7",
        "delete all pets except 7",
        "delete pet 7. No wait, don't",
        "delete the pet's photo",
        "delete the pet photo",
        "delete the photo of pet 7",
        "delete order 7",
        'what does "delete pet 7" do',
        "translate: delete pet 7",
        "remove pet 7 from the wishlist",
        "remove pet 7 from sale",
        "delete pet 7 (dry run)",
        "delete pet 7 failed, why",
        "delete pet is broken",
        "delete pet 7?",
        "delete pet 7 or rename it",
        "send a note saying feed the cat, and delete pet 7",
    ],
    "delete_user": ["remove user alice from the team", "drop table users"],
    "create_user": ["user Alice", "add user 4 to the team", "I need a user"],
    "delete_project_key": ["delete project 5"],
    "add_user_to_group": ["add a user"],
    "delete_list_item": ["delete list 2"],
    "create_order": ["order 12", "order status", "add a note to order 12", "print an order"],
    "refund_order": ["refund policy", "refund status of order 12", "was order 12 refunded"],
    "send_email": ["send a fax", "send $50 to Ann", "email address of Bob", "read my email"],
    "transfer_money": ["transfer history", "transfer my files"],
    "book_hotel": ["book a flight", "book a taxi to the hotel", "cancel my hotel booking"],
    "turn_on_lights": ["turn off the lights", "are the lights on?"],
    "invoices.delete": ["invoices", "invoice 3"],
    "drop_table": ["drop the column age from table users", "drop the table index"],
}


def index_of(tools):
    index = Index()
    for name, (text, parameters) in tools.items():
        schema = {"properties": {parameter: {} for parameter in parameters.split()}}
        index.put(name, document_of(name, "call", text, schema))
    return index


def cases(table):
    return [(tool, query) for tool, queries in table.items() for query in queries]


@pytest.fixture(scope="module")
def office():
    return index_of(OFFICE)


@pytest.mark.parametrize(("tool", "query"), cases(CLEAR))
def test_a_plain_request_is_clear_alone_and_among_others(office, tool, query):
    for index in (index_of({tool: OFFICE[tool]}), office):
        hits = index.search(query, 10)
        assert hits[0].key == tool
        assert is_clear(hits)


@pytest.mark.parametrize(("tool", "query"), cases(DOUBTFUL))
def test_anything_else_is_doubtful_even_with_no_rival(tool, query):
    assert not is_clear(index_of({tool: OFFICE[tool]}).search(query, 10))


@pytest.mark.parametrize(
    ("first", "second", "query"),
    [
        (("delete_pet", "Delete a pet."), ("remove_pet", "Remove a pet."), "delete pet 7"),
        (("delete_pet", "Delete a pet."), ("delete_pet_v2", "Delete a pet."), "delete pet 7"),
        (
            ("delete_user", "Delete a user."),
            ("delete_user_account", "Delete a user account."),
            "delete user 7",
        ),
        (("eu_refund", "Refund an order."), ("us_refund", "Refund an order."), "refund order 12"),
        (
            ("send_email", "Send a message by email."),
            ("send_sms", "Send a message by SMS."),
            "send a message to Bob",
        ),
        (
            ("delete_user", "Delete a user."),
            ("delete_pet", "Delete a pet."),
            "delete the user and delete the pet",
        ),
    ],
)
def test_two_tools_that_would_both_do_are_doubtful(first, second, query):
    hits = index_of({name: (text, "") for name, text in (first, second)}).search(query, 10)
    assert len(hits) == 2
    assert not is_clear(hits)


def test_what_another_tool_acts_on_is_not_taken_for_a_name():
    index = index_of({"delete_folder": ("Delete a folder.", "")})
    assert is_clear(index.search("delete the folder drafts", 10))
    index.put("list_links", document_of("list_links", "call", "List the links.", {}))
    assert not is_clear(index.search("delete the folder link", 10))


def test_a_write_that_begins_by_searching_is_not_a_look_up():
    index = index_of({"play_song": ("Searches for a song and plays it.", "")})
    assert not is_clear(index.search("find a song", 10))


def test_no_hits_are_not_clear():
    assert not is_clear([])


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("删除一个订单", "删除订单 12", True),
        ("删除一个订单", "请把订单12删掉", True),
        ("删除一个订单", "不要删除订单 12", False),
        ("删除一个订单", "查看已删除的订单", False),
        ("删除一个订单", "删除菜单", False),
        ("预订酒店房间", "取消酒店预订", False),
        ("주문을 삭제합니다", "주문 12를 삭제해줘", True),
        ("주문을 삭제합니다", "주문을 삭제하지 마", False),
        ("주문을 삭제합니다", "삭제된 주문을 보여줘", False),
        ("호텔 예약을 취소합니다", "예약 취소해줘", True),
        ("호텔 예약을 취소합니다", "호텔 예약해줘", False),
    ],
)
def test_commands_in_chinese_and_korean(text, query, expected):
    assert is_clear(index_of({"tool": (text, "")}).search(query, 10)) is expected


@pytest.mark.parametrize(("kind", "is_meant"), [("collection", True), ("shard", False)])
def test_a_thing_of_another_kind_is_not_changed_for_lack_of_a_tool(kind, is_meant):
    index = index_of(
        {
            "delete_snapshot": ("Delete a snapshot of a collection.", "name"),
            "get_collection": ("Get a collection.", "name"),
            "get_shard": ("Get a shard.", "shard_id"),
        }
    )
    hits = index.search(f"delete the {kind} snapshot", 10)
    assert (hits[0].key, is_clear(hits)) == ("delete_snapshot", is_meant)

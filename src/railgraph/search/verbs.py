"""The verbs that tools are named with, grouped by the action that they stand for."""

from __future__ import annotations

import re
from collections.abc import Container

from railgraph.search.terms import stem, word_set

_SYNONYMS = """
    read get fetch retrieve show list find search look lookup view display see tell check query
    create add make insert register generate place post signup
    update modify change edit set rename patch put adjust
    delete remove drop erase destroy discard wipe
    cancel stop abort terminate end
    start begin launch
    run execute
    calculate compute estimate predict solve determine analyze analyse
    buy purchase order
    book reserve
    login signin
    logout signout
    save store write
    restore recover
    restart reboot
    refund reimburse
    enable activate
    disable deactivate
"""
_OTHERS = """
    accept append apply approve archive assign attach ban block charge checkin checkout clear close
    commit convert copy count deploy deposit download export follow forward grant import install
    invite lock mark merge move notify open pause pay play publish purge push reject remind replace
    reply reset resume revoke schedule sell send share ship submit subscribe suspend sync transfer
    translate turn unassign unfollow uninstall unlock unsubscribe upload upsert withdraw
"""
_EAST_ASIAN = {
    "read": "查询 查看 获取 显示 搜索 列出 조회 검색 보여 알려 확인 取得 検索 表示",
    "create": "创建 添加 新增 新建 생성 추가 등록 만들 만듭 作成 追加 登録",
    "update": "更新 修改 수정 변경 変更",
    "delete": "删除 刪除 删掉 移除 삭제 제거 지워 削除",
    "cancel": "取消 취소 キャンセル",
    "send": "发送 發送 전송 발송 보내 보냅 送信",
    "book": "预订 预约 예약 予約",
    "buy": "购买 구매 購入",
    "pay": "支付 付款 결제",
    "refund": "退款 환불 返金",
    "transfer": "转账 송금 이체",
    "upload": "上传 업로드",
    "play": "播放 재생",
}

VERBS = {
    **{verb: line.split()[0] for line in _SYNONYMS.splitlines() for verb in line.split()},
    **{verb: verb for verb in _OTHERS.split()},
}
"""The action of each verb in its plain form."""
STEMS = {stem(verb): action for verb, action in VERBS.items()}
SYNONYMS = {action: [s for s in STEMS if STEMS[s] == action] for action in VERBS.values()}
ACTIONS = frozenset(VERBS.values())
_UNSPACED = {verb: action for action, verbs in _EAST_ASIAN.items() for verb in verbs.split()}

GENERIC = word_set("read create update delete")
"""Actions that apply to anything, and so say nothing about the subject."""
HARMLESS = word_set("read calculate")
DESTRUCTIVE = word_set("delete cancel")

LIGHT = word_set("""
    make create add place post issue give do perform process initiate start request submit arrange
""")
"""Verbs that leave the action to their object, as in "issue a refund"."""
_NOUNS = """
    booking:book reservation:book order:buy purchase:buy payment:pay refund:refund transfer:transfer
    deposit:deposit withdrawal:withdraw invitation:invite reminder:remind notification:notify
"""
IMPLIED = {stem(pair.split(":")[0]): pair.split(":")[1] for pair in _NOUNS.split()}
"""What is done by making one of these, by the noun's stem."""

_UNSPACED_VERB = re.compile("|".join(_UNSPACED))
_VERB_LAST = re.compile("[\u3041-\u30ff\uac00-\ud7a3]")


def unspaced_actions(text: str) -> list[str]:
    """The actions of the Chinese, Korean and Japanese verbs in the text, the main one first."""
    actions = [] if text.isascii() else [_UNSPACED[verb] for verb in _UNSPACED_VERB.findall(text)]
    return actions[::-1] if actions and _VERB_LAST.search(text) else actions


def without_unspaced_verbs(text: str, actions: Container[str]) -> str:
    return _UNSPACED_VERB.sub(lambda verb: " " if _UNSPACED[verb[0]] in actions else verb[0], text)


def is_generic(term: str) -> bool:
    # "Search" tells a search engine from other tools in a way that "get" does not.
    return STEMS.get(term) in GENERIC and term != "search"

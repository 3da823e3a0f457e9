"""Rebuild a member of a feed as they were at a moment, so that they can be interviewed."""

from townhall.agents import Actor
from townhall.engine.restoring import interventions_on
from townhall.journal import Revision
from townhall.people import Person
from townhall.studies.feed.events import Browsed, Post
from townhall.studies.feed.world import FeedAccount, format_post


def restore_member(person: Person, past: Revision) -> Actor:
    """Return an actor who remembers the posts that the member lately read and wrote."""
    member = FeedAccount(person, {})
    member.told = interventions_on(person, past)
    posts = {post.id: post for post in past.all(Post)}
    for event in past.events:
        if isinstance(event, Browsed) and event.person == person.name:
            member.lately += (
                format_post(posts[id_], via, posts) for id_, via in reversed(event.posts)
            )
        elif isinstance(event, Post) and event.author == person.name:
            member.lately.append(format_post(event, "", posts))
    return member.actor()

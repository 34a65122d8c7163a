"""Which of schema.org's types are kinds of another, for the types that pages commonly use."""

import re
from functools import lru_cache

_SUBTYPES = {
    "article": r"\w+Article|Report|(Live)?BlogPosting|SocialMediaPosting|DiscussionForumPosting|APIReference",
    "newsarticle": r"\w+NewsArticle",
    "blogposting": "LiveBlogPosting",
    "webpage": r"\w+Page|MediaGallery|ImageGallery|VideoGallery|RealEstateListing",
    "product": "IndividualProduct|ProductGroup|ProductModel|ProductCollection|SomeProducts|Vehicle|Car|Motorcycle",
    "review": "(Claim|Critic|Employer|Media|User)Review",
    "event": r"\w+Event|EventSeries|Festival|Hackathon|CourseInstance",
    "softwareapplication": "MobileApplication|WebApplication|VideoGame",
    "localbusiness": (
        r"\w+Business|\w*Store|\w*Restaurant|FoodEstablishment|Bakery|BarOrPub|Brewery|CafeOrCoffeeShop|Winery"
        "|Hotel|Hostel|Motel|Resort|BedAndBreakfast|Campground|Dentist|Hospital|MedicalClinic|Pharmacy|Physician"
        "|AutoDealer|AutoRepair|GasStation|BeautySalon|HairSalon|DaySpa|ExerciseGym|Library|Electrician|Plumber"
        "|GeneralContractor|RealEstateAgent|TravelAgency|InsuranceAgency|Attorney|(Legal|Financial|Professional)Service"
    ),
}
_SUBTYPES["organization"] = (
    rf"\w+Organization|Corporation|NGO|Airline|CollegeOrUniversity|School|SportsTeam|{_SUBTYPES['localbusiness']}"
)
_MAX_NAME_CHARS = 64


def is_kind_of(name: str, wanted: str) -> bool:
    """In any case, since pages write `product` too."""
    return name.lower() == wanted.lower() or (len(name) <= _MAX_NAME_CHARS and _is_subtype(name, wanted.lower()))


@lru_cache(maxsize=1024)
def _is_subtype(name: str, parent: str) -> bool:
    return parent in _SUBTYPES and re.fullmatch(_SUBTYPES[parent], name, re.IGNORECASE) is not None

"""The names of large places, which tell an address such as "Paris, France" from a list such as "Paris, Lyon".

The lists are model-written.
"""

_REGIONS = """Alabama, Alaska, Arizona, Arkansas, California, Colorado, Connecticut, Delaware, Florida, Georgia, Hawaii,
Idaho, Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland, Massachusetts, Michigan, Minnesota,
Mississippi, Missouri, Montana, Nebraska, Nevada, New Hampshire, New Jersey, New Mexico, New York, North Carolina,
North Dakota, Ohio, Oklahoma, Oregon, Pennsylvania, Rhode Island, South Carolina, South Dakota, Tennessee, Texas, Utah,
Vermont, Virginia, Washington, West Virginia, Wisconsin, Wyoming, Puerto Rico, Alberta, British Columbia, Manitoba,
New Brunswick, Newfoundland, Nova Scotia, Ontario, Quebec, Saskatchewan, Yukon, New South Wales, Queensland, Tasmania,
Victoria, South Australia, Western Australia, England, Scotland, Wales, Northern Ireland, Cornwall, Cumbria, Devon,
Dorset, Essex, Kent, Norfolk, Somerset, Suffolk, Surrey, Sussex, Bavaria, Catalonia, Normandy, Sicily, Tuscany, Siberia,
Tibet, Greenland, Hong Kong"""
_COUNTRIES = """Afghanistan, Albania, Algeria, Andorra, Angola, Argentina, Armenia, Australia, Austria, Azerbaijan,
Bahamas, Bahrain, Bangladesh, Barbados, Belarus, Belgium, Belize, Benin, Bhutan, Bolivia, Bosnia, Botswana, Brazil,
Britain, Brunei, Bulgaria, Burkina Faso, Burundi, Cambodia, Cameroon, Canada, Cape Verde, Chad, Chile, China, Colombia,
Comoros, Congo, Costa Rica, Croatia, Cuba, Cyprus, Czech Republic, Czechia, Denmark, Djibouti, Dominica,
Dominican Republic, Ecuador, Egypt, El Salvador, Eritrea, Estonia, Eswatini, Ethiopia, Fiji, Finland, France, Gabon,
Gambia, Germany, Ghana, Great Britain, Greece, Grenada, Guatemala, Guinea, Guyana, Haiti, Honduras, Hungary, Iceland,
India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Ivory Coast, Jamaica, Japan, Jordan, Kazakhstan, Kenya, Kiribati,
Korea, Kosovo, Kuwait, Kyrgyzstan, Laos, Latvia, Lebanon, Lesotho, Liberia, Libya, Liechtenstein, Lithuania, Luxembourg,
Madagascar, Malawi, Malaysia, Maldives, Mali, Malta, Mauritania, Mauritius, Mexico, Moldova, Monaco, Mongolia,
Montenegro, Morocco, Mozambique, Myanmar, Namibia, Nauru, Nepal, Netherlands, New Zealand, Nicaragua, Niger, Nigeria,
North Korea, North Macedonia, Norway, Oman, Pakistan, Palau, Palestine, Panama, Papua New Guinea, Paraguay, Peru,
Philippines, Poland, Portugal, Qatar, Romania, Russia, Rwanda, Samoa, San Marino, Saudi Arabia, Senegal, Serbia,
Seychelles, Sierra Leone, Singapore, Slovakia, Slovenia, Somalia, South Africa, South Korea, South Sudan, Spain,
Sri Lanka, Sudan, Suriname, Sweden, Switzerland, Syria, Taiwan, Tajikistan, Tanzania, Thailand, Togo, Tonga, Tunisia,
Turkey, Turkmenistan, Tuvalu, Uganda, Ukraine, United Arab Emirates, United Kingdom, United States, Uruguay, Uzbekistan,
Vanuatu, Venezuela, Vietnam, Yemen, Zambia, Zimbabwe"""
_CONTINENTS = "Africa, Antarctica, Asia, Central America, Europe, North America, Oceania, South America"
_LANDMARKS = """Abbey Airport Arena Avenue Bay Bridge Building Castle Cathedral Center Centre Church College Falls
Gallery Garden Gardens Hall Hospital Hotel House Institute Island Lake Mount Museum Palace Park River Road School Square
Stadium Station Street Studios Temple Theater Theatre Tower University Valley"""
_SIZES = {
    name.strip(): size for size, names in enumerate((_REGIONS, _COUNTRIES, _CONTINENTS), 1) for name in names.split(",")
}


def is_landmark(name: str) -> bool:
    """Whether a name is that of a building, an institution or a natural feature, which a town's name may follow."""
    return not set(name.split()).isdisjoint(_LANDMARKS.split())


def size(name: str) -> int:
    """3 for a continent, 2 for a country, 1 for a state or county, and 0 for any other name."""
    return _SIZES.get(name, 1 if name.endswith(("shire", " County", " Province", " Territory")) else 0)

# Names that one place goes by are joined with |, and the first is the usual one.
# The candidates where nobody lists any: large or much written-about cities on every continent.
cities:
  United States: [New York|New York City|NYC|Manhattan|Brooklyn, Los Angeles|LA, Chicago, San Francisco|SF, Seattle, Boston, Houston, Miami]
  Canada: [Toronto, Montreal, Vancouver]
  Mexico: [Mexico City|Ciudad de Mexico|CDMX]
  Brazil: [Sao Paulo, Rio de Janeiro|Rio]
  Argentina: [Buenos Aires]
  Colombia: [Bogota]
  Peru: [Lima]
  Chile: [Santiago|Santiago de Chile]
  United Kingdom: [London, Edinburgh, Manchester]
  Ireland: [Dublin]
  France: [Paris]
  Germany: [Berlin, Munich|Munchen|Muenchen]
  Netherlands: [Amsterdam]
  Belgium: [Brussels|Bruxelles]
  Switzerland: [Zurich|Zuerich]
  Austria: [Vienna|Wien]
  Italy: [Rome|Roma, Milan|Milano]
  Spain: [Madrid, Barcelona]
  Portugal: [Lisbon|Lisboa]
  Sweden: [Stockholm]
  Norway: [Oslo]
  Denmark: [Copenhagen|Kobenhavn]
  Finland: [Helsinki]
  Poland: [Warsaw|Warszawa]
  Czechia: [Prague|Praha]
  Hungary: [Budapest]
  Greece: [Athens]
  Ukraine: [Kyiv|Kiev]
  Russia: [Moscow|Moskva]
  Turkey: [Istanbul]
  Egypt: [Cairo]
  Nigeria: [Lagos]
  Kenya: [Nairobi]
  South Africa: [Cape Town, Johannesburg|Joburg]
  United Arab Emirates: [Dubai]
  India: [Mumbai|Bombay, Delhi|New Delhi, Bangalore|Bengaluru]
  Thailand: [Bangkok]
  Singapore: [Singapore]
  Indonesia: [Jakarta]
  Philippines: [Manila]
  China: [Beijing|Peking, Shanghai, Hong Kong]
  South Korea: [Seoul]
  Japan: [Tokyo]
  Australia: [Sydney, Melbourne]
  New Zealand: [Auckland]
# Other cities with more than one name.
renamed: >-
  Kolkata|Calcutta, Chennai|Madras, Ho Chi Minh City|Saigon|Ho Chi Minh, Saint Petersburg|St Petersburg,
  Cologne|Koln, Florence|Firenze, Naples|Napoli, Venice|Venezia, Turin|Torino, Geneva|Geneve|Genf,
  Seville|Sevilla, Krakow|Cracow, The Hague|Den Haag, Washington|Washington DC|Washington D C,
  Tel Aviv|Tel Aviv Yafo, Lviv|Lvov, Odesa|Odessa, Yangon|Rangoon, Guangzhou|Canton, Marrakesh|Marrakech,
  Gothenburg|Goteborg, Bucharest|Bucuresti, Belgrade|Beograd, Quebec|Quebec City, Havana|La Habana
countries: >-
  Afghanistan, Albania, Algeria, Andorra, Angola, Argentina, Armenia, Australia, Austria|Osterreich, Azerbaijan,
  Bahamas, Bahrain, Bangladesh, Barbados, Belarus, Belgium, Belize, Benin, Bhutan, Bolivia,
  Bosnia and Herzegovina|Bosnia, Botswana, Brazil|Brasil, Brunei, Bulgaria, Burkina Faso, Burundi, Cambodia,
  Cameroon, Canada, Cape Verde|Cabo Verde, Central African Republic, Chad, Chile, China|PRC, Colombia, Comoros,
  Congo, Costa Rica, Croatia, Cuba, Cyprus, Czechia|Czech Republic, Democratic Republic of the Congo|DRC|DR Congo,
  Denmark, Djibouti, Dominica, Dominican Republic, Ecuador, Egypt, El Salvador, Equatorial Guinea, Eritrea,
  Estonia, Eswatini|Swaziland, Ethiopia, Fiji, Finland, France, Gabon, Gambia, Georgia, Germany|Deutschland,
  Ghana, Greece, Grenada, Guatemala, Guinea, Guinea-Bissau, Guyana, Haiti, Honduras, Hungary, Iceland, India,
  Indonesia, Iran, Iraq, Ireland, Israel, Italy|Italia, Ivory Coast|Cote d'Ivoire, Jamaica, Japan, Jordan,
  Kazakhstan, Kenya, Kosovo, Kuwait, Kyrgyzstan, Laos, Latvia, Lebanon, Lesotho, Liberia, Libya, Liechtenstein,
  Lithuania, Luxembourg, Madagascar, Malawi, Malaysia, Maldives, Mali, Malta, Mauritania, Mauritius, Mexico,
  Moldova, Monaco, Mongolia, Montenegro, Morocco, Mozambique, Myanmar|Burma, Namibia, Nepal,
  Netherlands|Holland, New Zealand|NZ, Nicaragua, Niger, Nigeria, North Korea, North Macedonia|Macedonia, Norway,
  Oman, Pakistan, Palestine, Panama, Papua New Guinea, Paraguay, Peru, Philippines, Poland, Portugal, Qatar,
  Romania, Russia|Russian Federation, Rwanda, Samoa, San Marino, Saudi Arabia, Senegal, Serbia, Seychelles,
  Sierra Leone, Singapore, Slovakia, Slovenia, Somalia, South Africa, South Korea|Korea|Republic of Korea,
  South Sudan, Spain|Espana, Sri Lanka, Sudan, Suriname, Sweden, Switzerland|Schweiz|Suisse, Syria, Taiwan,
  Tajikistan, Tanzania, Thailand, Timor-Leste|East Timor, Togo, Tonga, Trinidad and Tobago, Tunisia,
  Turkey|Turkiye, Turkmenistan, Uganda, Ukraine, United Arab Emirates|UAE,
  United Kingdom|UK|U K|Great Britain|Britain, United States|USA|US|U S|U S A|United States of America|America,
  Uruguay, Uzbekistan, Vanuatu, Venezuela, Vietnam|Viet Nam, Yemen, Zambia, Zimbabwe
# Written where a country would stand.
regions:
  United Kingdom: [England, Scotland, Wales, Northern Ireland]
